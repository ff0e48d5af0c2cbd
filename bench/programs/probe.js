// Loaded into every thread of a measured process, so that each process reports its own CPU time and memory.
import { on } from 'node:events';
import process from 'node:process';
import { BroadcastChannel, isMainThread } from 'node:worker_threads';

let session;

const answers = {
  heapUsed: () => process.memoryUsage().heapUsed,
  collect: () => globalThis.gc(),
  async startProfile() {
    const { Session } = await import('node:inspector/promises');
    session = new Session();
    session.connect();
    await session.post('Profiler.enable');
    await session.post('Profiler.start');
  },
  async stopProfile() {
    const { profile } = (await session?.post('Profiler.stop')) ?? {};
    session?.disconnect();
    return profile;
  },
};

const channel = new BroadcastChannel('bench');
channel.unref();

if (isMainThread) {
  let workers = 0;
  process.on('worker', (worker) => {
    workers++;
    worker.once('exit', () => workers--);
  });

  /** Every thread's answer, the main thread's first. */
  const askThreads = async (question) => {
    const all = [await answers[question]()];
    if (workers === 0) return all;
    channel.postMessage({ question });
    for await (const [{ data }] of on(channel, 'message')) if (all.push(data.answer) > workers) break;
    return all;
  };
  const memory = async () => ({
    rss: process.memoryUsage.rss(),
    heapUsed: (await askThreads('heapUsed')).reduce((sum, bytes) => sum + bytes),
  });
  const questions = {
    cpu: () => process.cpuUsage().user + process.cpuUsage().system,
    memory,
    peak: () => process.resourceUsage().maxRSS * 1024,
    collected: () => askThreads('collect').then(memory),
    startProfile: () => askThreads('startProfile'),
    stopProfile: () => askThreads('stopProfile'),
  };
  process.on('message', async (question) => process.send({ answer: await questions[question]() }));
  process.on('disconnect', () => process.exit(1));
} else {
  channel.onmessage = async ({ data: { question } }) => {
    if (question) channel.postMessage({ answer: await answers[question]() });
  };
}
