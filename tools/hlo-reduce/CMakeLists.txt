hlo_program(hlo-reduce "main.cc;test_pool.cc;test_process.cc" hlo_driver hlo_proto)
