/* ---- The predictor. With no context and no gaps, it knows just the run's symbols so far. ---- */

var SYMBOLS = 16384;

// LOGS[size] is the logarithm of size + 1, in eighths. It is there for sizes under LOGGED.
var LOGGED = 511, LOGS = [];
for (var octave = 0; LOGS.length < LOGGED; octave++) {
  for (var number = 1 << octave; number < 2 << octave; number++) {
    LOGS.push(8 * octave + (number << 3 >> octave & 7));
  }
}

function largeLog(size) {
  return size < 16 * LOGGED ? 32 + LOGS[(size + 1 >> 4) - 1] : 64 + LOGS[(size + 1 >> 8) - 1];
}

function apart(x, y) {
  var size = x < y ? y - x : x - y;
  return 2 * (size < LOGGED ? LOGS[size] : largeLog(size));
}

function above(x, y) {
  var size = x < y ? y - x : x - y, far = size < LOGGED ? LOGS[size] : largeLog(size);
  return x < y ? 128 - far : 128 + far;
}

function clipped(value) {
  return value < -SYMBOLS ? -SYMBOLS : value < SYMBOLS ? value : SYMBOLS - 1;
}

// Returns the average of the values before this one.
function average(past, number, value, slowest) {
  var state = past.averages[number] || 0, shift = LOGS[past.symbols.length] >> 3;
  past.averages[number] = state + ((value << 7) - state >> (shift < slowest ? shift : slowest));
  return state >> 7;
}

// Finds the extremes of the candidates' symbols, and the best matches with their distances.
function search(model, past, last) {
  var s = past.symbols, slot = s.length, ages = model.ages, factors = model.factors;
  var second = s[slot - 2], third = s[slot - 3], least = last, greatest = last;
  // A key is a distance and then a candidate's number, so that of equals the first wins.
  var keys = [], found = 0, wanted = model.matches, worst = wanted && 65535;
  var at, other, distance, rank;
  for (var n = 0, count = ages.length; n < count; n++) {
    if ((at = slot - ages[n]) < 0) continue;
    if ((other = s[at]) < least) least = other;
    else if (other > greatest) greatest = other;
    if (at < 3) continue;
    // Most candidates are too far after the first term or the second.
    distance = ((other = s[at - 1]) < last ? last - other : other - last) << 2;
    if (distance * factors[n] >= worst) continue;
    distance += ((other = s[at - 2]) < second ? second - other : other - second) << 1;
    if (distance * factors[n] >= worst) continue;
    distance += (other = s[at - 3]) < third ? third - other : other - third;
    if ((distance = (distance + 2) * factors[n]) >= worst) continue;
    var key = distance << 8 | n;
    rank = found < wanted ? found++ : wanted - 1;
    while (rank && (other = keys[rank - 1]) > key) keys[rank--] = other;
    keys[rank] = key;
    if (found === wanted) worst = keys[wanted - 1] >> 8;
  }
  past.least = least;
  past.greatest = greatest;
  for (rank = 0; rank < wanted; rank++) {
    past.matches[rank] = rank < found ? s[slot - ages[keys[rank] & 255]] : last;
    past.distances[rank] = rank < found ? keys[rank] >> 10 : SYMBOLS - 1;
  }
}

// Returns a function that decodes the run's next symbol.
function predictorOf(model, run) {
  var coarseness = bitLength(run.divisor - 1) + bitLength(run.reach) + run.low;
  var symbols = [], last = 0, lowest = run.negative ? -SYMBOLS : 0;
  var past = {
    symbols: symbols, start: run.end - run.length, averages: [], matches: [], distances: [],
    coarseness: 16 * Math.min(coarseness, 15), reach: 16 * Math.min(bitLength(run.reach), 15)
  };
  var layers = model.running || (model.running = model.layers.map(layerOf));
  return function () {
    search(model, past, last);
    var values = model.describe(past, symbols, symbols.length, last), outputs = values.features;
    for (var n = 0; n < layers.length; n++) outputs = layers[n](outputs);
    symbols.push(last = takeSymbol(values.centres, outputs, lowest));
    return last;
  };
}
