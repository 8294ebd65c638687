// usage: node perfetto.js ENGINE_FOLDER TIMELINE SQL...
// Loads a timeline into Perfetto's trace processor, and prints the answer to each query, which must be one text cell.
const fs = require("fs");
const vm = require("vm");
const [folder, timeline, ...queries] = process.argv.slice(2);

// The numbers below are those of Perfetto's trace_processor.proto.
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];
const varint = (n) => (n < 128 ? [n] : [n % 128 | 128, ...varint(Math.floor(n / 128))]);
const field = (id, bytes) => Buffer.concat([Buffer.from([...varint(id * 8 + 2), ...varint(bytes.length)]), bytes]);
const request = (method, ...fields) => field(1, Buffer.concat([Buffer.from([2 * 8, method]), ...fields]));

// The engine expects to be a web worker, and reads its WebAssembly file with a synchronous request.
globalThis.self = globalThis;
globalThis.WorkerGlobalScope = class {};
globalThis.location = { href: `file://${folder}/engine_bundle.js` };
globalThis.XMLHttpRequest = class {
  open(_, name) { this.response = fs.readFileSync(`${folder}/${name}`); }
  send() {}
};
const { stdout } = process;
delete globalThis.process;
vm.runInThisContext(fs.readFileSync(`${folder}/engine_bundle.js`, "utf8"));

setTimeout(() => {
  let replies = [];
  const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
  const send = (bytes) => {
    replies = [];
    port.onmessage({ data: bytes });
    return Buffer.concat(replies).toString();
  };
  globalThis.onmessage({ data: port });
  send(request(APPEND, field(101, fs.readFileSync(timeline))));
  send(request(FINALIZE));
  for (const query of queries) {
    const reply = send(request(QUERY, field(103, field(1, Buffer.from(`select char(1, 2) || (${query}) as answer`)))));
    const answer = reply.match(/\x01\x02(\[[^\0]*)\0/);
    if (!answer) throw new Error(reply);
    stdout.write(`${answer[1]}\n`);
  }
});
