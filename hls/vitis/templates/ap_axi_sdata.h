// The part of Vitis's header that the top level uses, for C simulation with a plain compiler.
#pragma once

#include "ap_int.h"

template <int BITS, int USER, int ID, int DESTINATION> struct ap_axiu {
    ap_uint<BITS> data;
    ap_uint<BITS / 8> keep, strb;
    ap_uint<1> last;
};
