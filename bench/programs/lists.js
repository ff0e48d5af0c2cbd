// Posts the review in a file several times at once, and prints a digest of each answer. In a process of its own, it
// does not delay the calls that are timed meanwhile.
import { log } from 'node:console';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { argv } from 'node:process';

const { file, times, ...target } = JSON.parse(argv[2]);
const body = readFileSync(file);

async function post() {
  const headers = { 'content-type': 'application/json' };
  const outgoing = request({ ...target, host: '127.0.0.1', method: 'POST', headers }).end(body);
  const [response] = await once(outgoing, 'response');
  const hash = createHash('sha256');
  for await (const chunk of response) hash.update(chunk);
  log(response.statusCode, hash.digest('hex'));
}

await Promise.all(Array.from({ length: times }, post));
