hlo_program(hlo-diff main.cc hlo_driver hlo_proto)
