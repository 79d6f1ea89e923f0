/* ---- The predictor. With no context and no gaps, it knows just the run's symbols so far. ---- */

var SYMBOLS = 16384, TOO_FAR = 65535, MIDDLE = 128;

// Of size + 1, in eighths.
function log(size) {
  if (size >= LOGGED) return 48 + LOGS[(size + ONE >> 6) - ONE];
  var whole = bitLength(size + 1) - 1;
  return 8 * whole + (size + 1 << 3 >> whole & 7);
}

var LOGGED = 512, LOGS = tableOf(LOGGED, log);

function apart(x, y) {
  var size = x < y ? y - x : x - y;
  return TWO * (size < LOGGED ? LOGS[size] : log(size));
}

function above(x, y) {
  var size = x < y ? y - x : x - y, far = size < LOGGED ? LOGS[size] : log(size);
  return x < y ? MIDDLE - far : MIDDLE + far;
}

function clipped(value) {
  return value < -SYMBOLS ? -SYMBOLS : value < SYMBOLS ? value : SYMBOLS - 1;
}

// Returns the average of the values before this one.
function average(past, number, value, slowest) {
  var state = past.averages[number] || ZERO, shift = LOGS[past.symbols.length] >> 3;
  past.averages[number] = state + ((value << 7) - state >> (shift < slowest ? shift : slowest));
  return state >> 7;
}

// Finds the extremes of the candidates' symbols, and the best matches with their distances.
function search(model, past, last) {
  var s = past.symbols, slot = s.length, ages = model.ages, factors = model.factors;
  var second = s[slot - 2], third = s[slot - 3], least = last, greatest = last;
  var matches = past.matches, distances = past.distances, lastRank = model.matches - 1, rank;
  for (rank = ZERO; rank <= lastRank; rank++) {
    matches[rank] = last;
    distances[rank] = TOO_FAR;
  }
  var worst = lastRank < 0 ? 0 : TOO_FAR, three = 3, four = 4;
  for (var n = ZERO, count = ages.length; n < count; n++) {
    var at = slot - ages[n];
    if (at < ZERO) continue;
    var symbol = s[at];
    if (symbol < least) least = symbol;
    else if (symbol > greatest) greatest = symbol;
    if (at < three) continue;
    var other = s[at - ONE], distance = four * (other < last ? last - other : other - last);
    if (distance * factors[n] >= worst) continue;
    other = s[at - TWO];
    distance += TWO * (other < second ? second - other : other - second);
    other = s[at - three];
    distance = (distance + (other < third ? third - other : other - third) + TWO) * factors[n];
    if (distance >= worst) continue;
    for (rank = lastRank; rank && distances[other = rank - ONE] > distance; rank = other) {
      distances[rank] = distances[other];
      matches[rank] = matches[other];
    }
    distances[rank] = distance;
    matches[rank] = symbol;
    worst = distances[lastRank];
  }
  past.least = least;
  past.greatest = greatest;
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
    for (var n = ZERO; n < layers.length; n++) outputs = layers[n](outputs);
    symbols.push(last = takeSymbol(values.centres, outputs, lowest));
    return last;
  };
}
