// A producer with its library's defaults: produce.js CLIENT HOST PORT QUEUE.
// Each line of input is an order, as producer.rs describes it.

const { subscribe } = require("node:diagnostics_channel");
const { readFileSync } = require("node:fs");
const { createInterface } = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");

const [client, host, port, queue] = process.argv.slice(2);

// Each function connects, and returns one function that sends a batch and one that closes.

async function withIoredis(send) {
  const redis = new (require("ioredis"))(Number(port), host);
  await redis.ping();
  return [(bodies) => send(redis, bodies), () => redis.quit()];
}

async function withNodeRedis(send) {
  const redis = await require("redis").createClient({ url: `redis://${host}:${port}` }).connect();
  return [(bodies) => send(redis, bodies), () => redis.close()];
}

async function withAmqplib(createChannel, afterBatch) {
  const connection = await require("amqplib").connect(`amqp://${host}:${port}`);
  const channel = await connection[createChannel]();
  await channel.assertQueue(queue);
  const send = (bodies) => {
    bodies.forEach((body) => channel.sendToQueue(queue, Buffer.from(body)));
    return afterBatch(channel);
  };
  // Closing only the connection would overtake what the channel has buffered.
  return [send, () => channel.close().then(() => connection.close())];
}

const awaited = (push) => (redis, bodies) =>
  Promise.all(bodies.map((body) => redis[push](queue, body)));

const notAwaited = (push) => (redis, bodies) => {
  bodies.forEach((body) => redis[push](queue, body));
  return sent();
};

const batched = (begin, push) => async (redis, bodies) => {
  const results = await bodies.reduce((all, body) => all[push](queue, body), redis[begin]()).exec();
  // ioredis returns the errors of a pipeline, and does not throw them.
  const error = results.flat().find((result) => result instanceof Error);
  if (error) throw error;
};

const CLIENTS = {
  "ioredis": () => withIoredis(awaited("lpush")),
  "ioredis-not-awaited": () => withIoredis(notAwaited("lpush")),
  "ioredis-pipeline": () => withIoredis(batched("pipeline", "lpush")),
  "node-redis": () => withNodeRedis(awaited("lPush")),
  "node-redis-not-awaited": () => withNodeRedis(notAwaited("lPush")),
  "node-redis-multi": () => withNodeRedis(batched("multi", "lPush")),
  "amqplib": () => withAmqplib("createChannel", sent),
  "amqplib-confirms": () => withAmqplib("createConfirmChannel", (it) => it.waitForConfirms()),
  "amqplib-confirms-not-awaited": () => withAmqplib("createConfirmChannel", sent),
};

let socket;
subscribe("net.client.socket", (opened) => (socket = opened.socket));

// Waits until nothing is left in this process or in its kernel's send queue. An exit drops what
// is left there, with or without a gateway.
async function sent() {
  const localPort = `:${socket.localPort.toString(16).toUpperCase().padStart(4, "0")}`;
  const isQueued = ([, local, , , queues]) =>
    local?.endsWith(localPort) && !queues.startsWith("00000000:");
  for (let written; ; await sleep(20)) {
    const sockets = readFileSync("/proc/net/tcp", "utf8").split("\n");
    const queued = sockets.some((line) => isQueued(line.trim().split(/ +/)));
    if (!queued && socket.writableLength === 0 && written === socket.bytesWritten) return;
    written = socket.bytesWritten;
  }
}

async function main() {
  const [send, close] = await CLIENTS[client]();
  let number = 0;
  for await (const line of createInterface(process.stdin)) {
    const [order, started, times] = [JSON.parse(line), performance.now(), []];
    const body = () => `#${number++}#`.padEnd(order.bytes, "x");
    while (times.length < order.batches) {
      await send(Array.from({ length: order.batch }, body));
      times.push((performance.now() - started) / 1000);
      if (order.pause) await sleep(order.pause * 1000);
    }
    console.log(JSON.stringify(times));
    if (order.then === "Close") await close();
    if (order.then !== "Live") break;
  }
  process.exit(0);
}

// Fail rather than hang.
setTimeout(() => process.exit(2), 180_000);
main();
