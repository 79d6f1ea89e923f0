/* ---- The symbols' counts ---- */

function power(exponent) {
  return 8 + (exponent & 7) << (exponent >> 3);
}

// By how far a component's output lies under the greatest, and by its output.
var WEIGHTS = tableOf(256, function (under) { return under < 103 ? power(103 - under) >> 4 : 0; });
var SHARPNESSES = tableOf(256, function (output) { return power(output < 175 ? output : 175); });

// The sum of the components' shares below x. A component's edge is 2 * centre + 1.
function sharesBelow(x, edges, weights, sharpnesses) {
  for (var sum = 0, k = weights.length, twice = x + x; k--;) {
    var weight = weights[k], signed = (twice - edges[k]) * sharpnesses[k];
    var far = signed < 0 ? -signed : signed, tail = far >= 8388608 ? weight >> 2 :
      weight * (32768 - (far >> 5 & 16383)) >> (far >> 19) + 1;
    sum += signed < 0 ? tail : (weight << 15) - tail;
  }
  return sum;
}

function takeSymbol(centres, outputs, lowest) {
  var heaviest = 0, size = centres.length, top = outputs[0], whole = 0, k;
  for (k = 1; k < size; k++) {
    if (outputs[k + k] > top) top = outputs[(heaviest = k) + k];
  }
  var edges = [], weights = [], sharpnesses = [], kept = 0;
  for (k = 0; k < size; k++) {
    var weight = WEIGHTS[top - outputs[k + k]];
    if (!weight) continue;
    whole += weights[kept] = weight;
    sharpnesses[kept] = SHARPNESSES[outputs[k + k + 1]];
    edges[kept++] = 2 * centres[k] + 1;
  }
  var cut = sharesBelow(lowest, edges, weights, sharpnesses);
  var total = ((whole << 15) - cut >> 6) + SYMBOLS - lowest, goal = peek(total) | 0;

  // The symbol is from `low` to under `high`, at which the counts are `below` and `beyond`. The
  // counts from that of SYMBOLS up belong to no symbol.
  var low = lowest, below = 0, high = SYMBOLS + 1, beyond = total, tries = 0;
  var x = centres[heaviest], stride = (1 << 19) / SHARPNESSES[outputs[2 * heaviest + 1]] + 1 | 0;
  while (high - low > 1) {
    x = x <= low ? low + 1 : x < high ? x : high - 1;
    var count = (sharesBelow(x, edges, weights, sharpnesses) - cut >> 6) + x - lowest;
    if (count <= goal) {
      low = x;
      below = count;
    } else {
      high = x;
      beyond = count;
    }
    // Stride out from the likeliest centre. Then interpolate, and halve where that is slow.
    if (high - low > stride) {
      x = count <= goal ? x + stride : x - stride;
      stride += stride;
    } else if (++tries > 3 && tries & 1) {
      x = low + high >> 1;
    } else {
      x = low + (high - low) * (goal - below) / (beyond - below) + 0.5 | 0;
    }
  }
  need(low < SYMBOLS);
  take(below, beyond - below);
  return low;
}
