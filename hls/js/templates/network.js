/* ---- The network ----
 * An interpreter takes as long for a double as for a byte. So the sums of several neurons share a
 * double, each in a lane of `bits` bits.
 */

// The same number. QuickJS multiplies fastest where it holds both factors as doubles.
function asDouble(whole) {
  return whole + 0.5 - 0.5;
}

var DOUBLES = tableOf(256, asDouble);

// Returns a function from the layer's inputs to its outputs. Of its parts, `load` takes the inputs,
// and `sumWith` makes a function that adds them up with a bias and weights.
function layerOf(layer) {
  var neurons = JSON.parse(layer.neurons), lanes = layer.lanes, parts = layer.parts();
  var laneSize = 1 << layer.bits, middle = laneSize >> 1, mask = laneSize - 1, down = 1 / laneSize;
  var shift = layer.shift, highest = layer.highest, saturated = highest << shift, outputs = [];
  // With `ifOdd` for an odd quotient, adding this rounds half to even.
  var underHalf = shift && (1 << shift - 1) - 1, ifOdd = shift && 1;

  var sums = tableOf(Math.ceil(neurons.length / lanes), function (number) {
    // From the middle of its lane, no sum can borrow from the next one.
    var group = neurons.slice(number * lanes, (number + 1) * lanes), packed = [];
    group.forEach(function (neuron) { neuron[0] += middle; });
    for (var place = 0, places = group[0].length; place < places; place++) {
      for (var value = 0, n = group.length; n;) value = value * laneSize + group[--n][place];
      packed[place] = asDouble(value);
    }
    return parts.sumWith.apply(null, packed);
  });

  return function (inputs) {
    parts.load.apply(null, inputs);
    for (var n = 0, number = 0, count = neurons.length; n < count; number++) {
      var rest = sums[number](), end = n + lanes < count ? n + lanes : count, sum;
      for (;; rest *= down) {
        if ((sum = (rest & mask) - middle) <= 0) outputs[n] = 0;
        else if (sum >= saturated) outputs[n] = highest;
        else outputs[n] = sum + underHalf + (sum >> shift & ifOdd) >> shift;
        if (++n >= end) break;
      }
    }
    return outputs;
  };
}
