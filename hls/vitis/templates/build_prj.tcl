# Simulates the C, then writes Verilog to project/solution/syn/verilog. In this folder:
#   vitis-run --mode hls --tcl build_prj.tcl      (or: vitis_hls -f build_prj.tcl)
# meterpress has not run this script under Vitis.
open_project -reset project
set_top meterpress_@name
add_files stream.cpp -cflags "-std=c++14"
add_files firmware/@name.cpp -cflags "-std=c++14"
add_files -tb stream_test.cpp -cflags "-std=c++14"
add_files -tb tb_data
open_solution -reset solution
set_part @part
create_clock -period @period -name default
csim_design
csynth_design
exit
