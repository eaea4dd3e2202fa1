hlo_program(hlo-run "main.cc;platforms.cc" hlo_driver hlo_proto hlo_runtime)
