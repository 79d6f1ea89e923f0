/* ---- A packet's runs, and its check ---- */

var MOST_RUNS = 32, MOST_READINGS = 256, LARGEST_WORD = 4294967295;
var LENGTHS = [0, 1, 2, 4, 8, 16, 24, 48, 96], LENGTH_COUNTS = [2, 2, 1, 3, 2, 5, 2, 2, 3, 10];
var DIVISORS = [1, 10, 0], DIVISOR_COUNTS = [7, 6, 2, 1];

// CRC-16/IBM-3740, a byte at a time.
function withByte(crc, next) {
  var mixed = (crc >> 8 ^ next) & 255;
  mixed ^= mixed >> 4;
  return (crc << 8 ^ mixed << 12 ^ mixed << 5 ^ mixed) & 65535;
}

function withWord(crc, word) {
  return [word >> 24, word >> 16, word >> 8, word].reduce(withByte, crc);
}

// Whether the check holds for a time so many `cycles` after the one that the packet is placed at.
function passesCheck(packet, cycles) {
  var bytes = packet.bytes, last = bytes.length - 1;
  if (packet.crc === undefined) {
    packet.crc = withWord(65535, packet.model.identity);
    for (var n = 0; n < last - 1; n++) packet.crc = withByte(packet.crc, bytes[n]);
    try {
      startReading(bytes);
      packet.end = takePlace(packet).end;
    } catch (reason) {
      if (reason !== DAMAGED) throw reason;
    }
  }
  if (packet.end === undefined) return false;
  var end = packet.end + cycles * powerOfTwo(packet.model.timeBits);
  return withWord(packet.crc, end) === (bytes[last - 1] << 8 | bytes[last]);
}

// A packet with context fails the check too, so the body is read first to tell which it is.
function takeRuns(packet) {
  var runs = [], readings = 0, run;
  startReading(packet.bytes);
  do {
    var before = run;
    run = takePlace(packet, before);
    if (run.length) takeHeader(packet.model, run, before);
    else takeMark(run);
    readings += run.length;
    need(runs.push(run) <= MOST_RUNS && readings <= MOST_READINGS);
    run.readings = takeReadings(packet.model, run);
  } while (takeFlag());
  need(isAtEnding() && passesCheck(packet, 0));
  return runs;
}

function takePlace(packet, before) {
  if (before && takeField(1)) return {end: before.end, length: before.length};
  var model = packet.model, choice = takeChoice(LENGTH_COUNTS, 32), end;
  var length = choice < LENGTHS.length ? LENGTHS[choice] : takeNumber(4) + 1;
  if (before) {
    end = before.end + takeSigned(4);
  } else {
    var dropped = length && takeField(1) ? 4 : 0, cycle = powerOfTwo(model.timeBits);
    var time = takeField(model.timeBits - dropped) << dropped;
    var latest = Math.floor(packet.received / model.interval) + cycle / 16;
    end = latest - ((latest - time) % cycle + cycle) % cycle;
  }
  need(length <= MOST_READINGS && end >= length && end * model.interval <= LARGEST_WORD);
  return {end: end, length: length};
}

function takeMark(run) {
  run.channel = takeField(4);
  run.net = takeField(1);
  run.size = takeField(5);
  run.register = takeField(32);
  run.divisor = run.reach = 0;
}

function takeHeader(model, run, before) {
  run.channel = takeFlag() ? takeNumber(1) : before ? before.channel + 1 : 0;
  run.net = run.negative = run.size = run.low = 0;
  if (takeFlag()) {
    run.net = takeField(1);
    if (run.net) run.negative = takeField(1);
    if (takeField(1)) run.size = takeField(5);
    run.low = takeNumber(0);
  }
  var choice = takeChoice(DIVISOR_COUNTS, 16), bound = 0, largestBound = 4194303;
  run.divisor = choice < DIVISORS.length ? DIVISORS[choice] : takeNumber(5) + 2;
  if (run.divisor) bound = takeFlag() ? takeNumber(3) : model.bound;
  run.reach = bound && Math.floor(Math.min(bound, largestBound) / run.divisor);
  run.lowering = takeField(bitLength(2 * run.reach));
  run.left = run.reach && takeSigned(bitLength(run.reach));
  if (takeFlag()) throw NEEDS_CONTEXT;
  need(run.channel < 16 && run.low <= 17 && run.divisor < TOP);
  need(bound <= largestBound && run.lowering <= 2 * run.reach);
  run.register = takeAmount(run.divisor);
}

function takeAmount(divisor) {
  var scale = divisor > 1 && !takeFlag() ? divisor : 1, width;
  if (takeFlag()) width = takeField(6);
  else if ((width = takeField(4)) > 0) width += 13;
  var amount = width && (powerOfTwo(width - 1) + takeField(width - 1)) * scale;
  need(amount <= LARGEST_WORD);
  return amount;
}

function takeReadings(model, run) {
  var readings = [], slot;
  if (!run.divisor) {
    for (slot = 0; slot < run.length; slot++) readings.push(0);
    return readings;
  }
  var takeNext = predictorOf(model, run);
  for (slot = 0; slot < run.length; slot++) {
    readings.push(takePoint(run, takeNext()) * run.divisor);
    need(Math.abs(readings[slot]) < TOP);
  }
  need(run.left === 0);
  return readings;
}

// From a symbol to its reading over the divisor. A move is taken off the run's `left`.
function takePoint(run, symbol) {
  var quotient = symbol;
  if (symbol === SYMBOLS - 1) quotient += takeNumber(5);
  if (symbol === -SYMBOLS) quotient -= takeNumber(5);
  if (run.low && (symbol || takeFlag())) quotient = quotient * (1 << run.low) + takeField(run.low);
  var size = Math.max(Math.abs(quotient) * (2 * run.reach + 1) - run.lowering, 0);
  var point = quotient < 0 ? 0 - size : size;
  if (!run.left || !(point ? takeField(1) : takeFlag())) return point;
  var move = Math.max(Math.min(run.left, run.reach), -run.reach);
  if (point * (point + move) < 0) move = -point;
  run.left -= move;
  return point + move;
}
