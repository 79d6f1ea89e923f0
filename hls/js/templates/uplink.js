/* ---- From a server's input to its output ---- */

// Why a packet is refused, from the least to the most that is known of it.
var BAD_SIZE = 0, DAMAGED = 1, NEEDS_CONTEXT = 2, WRONG_TIME = 3;
var ERRORS = [
  "size: a packet has 3 to 255 bytes",
  "check: the packet is damaged, or is of another model",
  "context: the packet needs earlier readings, or is damaged; " +
    "decode the log with meterpress decompress",
  "time: the packet arrived too late to be placed in time, or the meter's clock is wrong"
];
// A packet that is this many cycles from where it is placed is still told from a damaged one.
var OTHER_CYCLES = [-1, -2, -3, 1];

function decode(input) {
  var bytes = input.bytes || [], received = new Date(input.recvTime).getTime(), warnings = [];
  // A console's test box may give no time, or the start of 1970.
  if (!(received > 0)) {
    received = new Date().getTime();
    warnings.push("there is no recvTime, so the packet is taken to have arrived now");
  }
  if (bytes.length < 3 || bytes.length > 255) return {errors: [ERRORS[BAD_SIZE]]};

  var refusal = DAMAGED, packets = [];
  MODELS.forEach(function (model) {
    var packet = {model: model, bytes: bytes, received: Math.floor(received / 1000)};
    // The model whose check holds goes first.
    if (passesCheck(packet, 0)) packets.unshift(packet);
    else packets.push(packet);
    if (OTHER_CYCLES.some(passesCheck.bind(null, packet))) refusal = WRONG_TIME;
  });
  for (var n = 0; n < packets.length; n++) {
    try {
      return {data: dataOf(packets[n].model, takeRuns(packets[n])), warnings: warnings};
    } catch (reason) {
      if (reason !== DAMAGED && reason !== NEEDS_CONTEXT) throw reason;
      refusal = Math.max(refusal, reason);
    }
  }
  return {errors: [ERRORS[refusal]], warnings: warnings};
}

function dataOf(model, runs) {
  // One division of whole numbers gives the double nearest to the decimal.
  function inUnit(counts) {
    return counts * model.resolution[0] / model.resolution[1];
  }
  function timeOf(slot) {
    return new Date(slot * model.interval * 1000).toISOString().replace(".000", "");
  }
  function described(run) {
    var total = run.readings.reduce(function (sum, each) { return sum + each; }, 0);
    var shown = {
      channel: run.channel,
      start: timeOf(run.end - run.length),
      end: timeOf(run.end),
      interval: model.interval,
      startRegister: inUnit(registerOf(run, 0)),
      endRegister: inUnit(registerOf(run, total)),
      total: inUnit(total),
      net: run.net === 1,
      maxError: inUnit(run.reach * run.divisor),
      readings: run.readings.map(inUnit)
    };
    if (run.size) {
      shown.registerSize = inUnit(sizeOf(run));
      shown.wraps = Math.floor(run.register / sizeOf(run));
    }
    return shown;
  }
  var data = {model: hexOf(model.identity), runs: runs.map(described)};
  if (model.unit) data.unit = model.unit;
  return data;
}

function sizeOf(run) {
  return run.size <= 24 ? powerOfTwo(run.size + 7) : Number("1e" + (run.size - 22));
}

// A net register with no stated size is signed, so that it can pass below zero.
function registerOf(run, gain) {
  var register = (run.register + gain) >>> 0;
  if (run.size) return register % sizeOf(run);
  return run.net ? register | 0 : register;
}

function hexOf(identity) {
  return (identity + powerOfTwo(32)).toString(16).slice(1);
}
