/* ---- The symbols' counts ---- */

function power(exponent) {
  return 8 + (exponent & 7) << (exponent >> 3);
}

// By how far a component's output lies under the greatest, and by its output.
var WEIGHTS = tableOf(256, function (under) { return power(Math.max(103 - under, 0)) >> 4; });
var SHARPNESSES = tableOf(256, function (output) { return power(Math.min(output, 175)); });

// The mixture's components whose weight is not 0. An edge is 2 * centre + 1.
var edges = [], weights = [], sharpnesses = [], components = 0;
var FARTHEST = 1 << 23, WHOLE = 32768, FRACTION = 16383, FRACTION_AT = 5, HALVINGS_AT = 19;

// The sum of the components' shares below x.
function sharesBelow(x) {
  for (var sum = ZERO, k = components, twice = x + x, far, weight; k;) {
    weight = weights[--k];
    if ((far = (twice - edges[k]) * sharpnesses[k]) < ZERO) {
      sum += (far = -far) >= FARTHEST ? weight >> TWO :
        weight * (WHOLE - (far >> FRACTION_AT & FRACTION)) >> ONE >> (far >> HALVINGS_AT);
    } else {
      sum += WHOLE * weight - (far >= FARTHEST ? weight >> TWO :
        weight * (WHOLE - (far >> FRACTION_AT & FRACTION)) >> ONE >> (far >> HALVINGS_AT));
    }
  }
  return sum;
}

function takeSymbol(centres, outputs, lowest) {
  var heaviest = ZERO, size = centres.length, top = outputs[ZERO], whole = ZERO, k;
  for (k = ONE; k < size; k++) {
    if (outputs[k + k] > top) top = outputs[(heaviest = k) + k];
  }
  for (k = components = ZERO; k < size; k++) {
    var weight = WEIGHTS[top - outputs[k + k]];
    if (!weight) continue;
    whole += weights[components] = weight;
    sharpnesses[components] = SHARPNESSES[outputs[k + k + ONE]];
    edges[components++] = centres[k] * TWO + ONE;
  }
  var cut = sharesBelow(lowest), total = (WHOLE * whole - cut >> 6) + SYMBOLS - lowest;
  var goal = peek(total) | 0;

  // The symbol is from `low` to under `high`, at which the counts are `below` and `beyond`. The
  // counts from that of SYMBOLS up belong to no symbol.
  var low = lowest, below = ZERO, high = SYMBOLS + ONE, beyond = total, tries = ZERO;
  var x = centres[heaviest], stride = (1 << 19) / SHARPNESSES[outputs[2 * heaviest + 1]] + 1 | 0;
  while (high - low > ONE) {
    x = x <= low ? low + ONE : x < high ? x : high - ONE;
    var count = (sharesBelow(x) - cut >> 6) + x - lowest;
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
    } else if (++tries > 3 && tries & ONE) {
      x = low + high >> ONE;
    } else {
      x = low + (high - low) * (goal - below) / (beyond - below) + 0.5 | ZERO;
    }
  }
  need(low < SYMBOLS);
  take(below, beyond - below);
  return low;
}
