/* A meterpress payload codec for The Things Stack and ChirpStack, in ECMAScript 5.1.
 * It was generated for $title.
 *
 * decodeUplink({bytes, recvTime}) gives {data: {model, unit, runs}}, or {errors} and no data.
 * A run has one channel's `readings` from `start` to `end`, one for each `interval` seconds.
 * Each is within `maxError` of the true one. Their `total` and the registers are exact.
 */
function decodeUplink(input) {
  return meterpress(input);
}

var meterpress = (function () {
"use strict";

function tableOf(size, entry) {
  for (var table = [], n = 0; n < size; n++) table[n] = entry(n);
  return table;
}

$parts
/* ---- The models. Each neuron is its bias, and then its weights. ---- */

var MODELS = [$models];

return decode;
})();
