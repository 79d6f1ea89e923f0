/* ---- The range decoder ---- */

var TOP = 2147483648, LONGEST_NUMBER = 48;
var body, bodyBits, bitsRead, code, range, unit;

// Math.pow need not be exact.
function powerOfTwo(exponent) {
  return exponent > 30 ? 1073741824 * powerOfTwo(exponent - 30) : 1 << exponent;
}

function bitLength(value) {
  return value ? value.toString(2).length : 0;
}

function need(condition) {
  if (!condition) throw DAMAGED;
}

function startReading(bytes) {
  body = bytes;
  bodyBits = 8 * (bytes.length - 2);
  bitsRead = code = 0;
  range = 1;
  refill();
}

function refill() {
  for (; range < TOP; range *= 2, bitsRead++) {
    code = 2 * code + (bitsRead < bodyBits ? body[bitsRead >> 3] >> (~bitsRead & 7) & 1 : 0);
  }
}

// The count, out of `total`, that the next symbol covers.
function peek(total) {
  unit = Math.floor(range / total);
  var count = Math.floor(code / unit);
  need(count < total);
  return count;
}

function take(below, count) {
  code -= unit * below;
  range = unit * count;
  refill();
}

// Returns a place in `counts`.
function takeChoice(counts, total) {
  var goal = peek(total), below = 0, choice = 0;
  while (below + counts[choice] <= goal) below += counts[choice++];
  take(below, counts[choice]);
  return choice;
}

function takeFlag() {
  return takeChoice([7, 1], 8);
}

function takeField(width) {
  for (var value = 0, bit; width > 0; width--) {
    bit = peek(2);
    take(bit, 1);
    value = 2 * value + bit;
  }
  return value;
}

function takeNumber(order) {
  var width = order;
  while (!takeField(1)) need(++width < LONGEST_NUMBER);
  return powerOfTwo(width) + takeField(width) - powerOfTwo(order);
}

function takeSigned(order) {
  return takeField(1) ? 0 - takeNumber(order) : takeNumber(order);
}

function isAtEnding() {
  var zeros = bitsRead - bodyBits;
  return zeros >= 24 && zeros < 40 && code < powerOfTwo(zeros);
}
