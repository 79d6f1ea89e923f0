// Runs a codec as a LoRaWAN server does, loading it anew for each packet, and prints a line of JSON
// for each. SOURCE and UPLINKS are defined above this.

// The servers turn the output into protobuf, which keeps what JSON.stringify would hide.
function plain(key, value) {
  var given = this[key];
  var isNumber = Number.isFinite(given) && !Object.is(given, -0);
  var isObject = Array.isArray(given) || (given && given.constructor === Object);
  var isPlain = isNumber || isObject || typeof given === "string" || typeof given === "boolean";
  return isPlain ? value : "not plain data: " + String(given);
}

UPLINKS.forEach(function (uplink) {
  var input = {bytes: uplink[0], fPort: 1, recvTime: new Date(1000 * uplink[1] + 999)};
  var started = Date.now(), output;
  try {
    output = new Function("input", SOURCE + "\nreturn decodeUplink(input);")(input);
  } catch (error) {
    output = {errors: ["threw " + String(error).replace(/:/g, ",")]};
  }
  console.log(JSON.stringify([output, Date.now() - started], plain));
});
