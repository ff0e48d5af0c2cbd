// Loaded into every measured process, so that each reports its own CPU time and memory.
import process from 'node:process';

let session;

const answers = {
  cpu() {
    const { user, system } = process.cpuUsage();
    return user + system;
  },
  memory: () => process.memoryUsage(),
  collected() {
    globalThis.gc();
    return process.memoryUsage();
  },
  async startProfile() {
    const { Session } = await import('node:inspector/promises');
    session = new Session();
    session.connect();
    await session.post('Profiler.enable');
    await session.post('Profiler.start');
  },
  async stopProfile() {
    const { profile } = await session.post('Profiler.stop');
    session.disconnect();
    return profile;
  },
};

process.on('message', async (question) => process.send({ answer: await answers[question]() }));
process.on('disconnect', () => process.exit(1));
