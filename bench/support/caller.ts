import { Agent, request } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, repeat } from './numbers.js';

export const CONNECTIONS = 16;

/** Posts one review to one endpoint on loopback, over kept connections, and checks every answer. */
export class Caller {
  /** The last answer, which was right. */
  verified?: Buffer;

  constructor({ program, port, path, servername, ca }, { body, check }) {
    this.agent = new Agent({ keepAlive: true, maxSockets: CONNECTIONS, scheduling: 'fifo', ca, servername });
    const headers = { 'content-type': 'application/json', 'content-length': body.length };
    const target = { host: '127.0.0.1', port, method: 'POST', headers };
    Object.assign(this, { program, body, check, options: { ...target, agent: this.agent, timeout: 30_000 } });
    this.moveTo(path);
  }

  moveTo(path, seconds = 10) {
    this.options.path = `${path}?timeout=${seconds}s`;
  }

  async call() {
    const response = await new Promise((resolve, reject) => {
      const outgoing = request(this.options, resolve).on('error', reject);
      outgoing.on('timeout', () => outgoing.destroy(new Error('a call got no answer'))).end(this.body);
    });
    const answer = await buffer(response);
    if (response.statusCode !== 200) throw new Error(`HTTP ${response.statusCode}: ${answer}`);
    if (this.verified?.equals(answer)) return;
    this.check(JSON.parse(answer).response);
    this.verified = answer;
  }

  /** The server's CPU time per call, in microseconds. */
  async cpuPerCall(calls, connections = CONNECTIONS) {
    const before = await this.program.ask('cpu');
    await repeat(calls, connections, () => this.call());
    return ((await this.program.ask('cpu')) - before) / calls;
  }

  /** Milliseconds per call until `work` ends. A slow answer does not hold back the next call, which would hide it. */
  async latenciesDuring(work, interval) {
    let over = false;
    const end = () => (over = true);
    work.then(end, end);
    const calls = [];
    while (!over) {
      const started = performance.now();
      const call = this.call().then(() => performance.now() - started);
      call.catch(end);
      calls.push(call);
      await sleep(interval);
    }
    return Promise.all(calls);
  }

  close() {
    this.agent.destroy();
  }
}

/**
 * Runs each contender once a round, in turning order, after two rounds that warm it up. A ratio is the
 * median of the rounds' own ratios, so that a slow spell of the machine bears on both sides.
 */
export async function interleave(rounds, contenders) {
  const names = Object.keys(contenders);
  const results = [];
  for (let round = 0; round < rounds + 2; round++) {
    const result = {};
    for (const index of names.keys()) {
      const name = names[(round + index) % names.length];
      result[name] = await contenders[name]();
    }
    if (round >= 2) results.push(result);
  }
  return {
    of: (name) => median(results.map((result) => result[name])),
    ratio: (name, base) => median(results.map((result) => result[name] / result[base])),
  };
}
