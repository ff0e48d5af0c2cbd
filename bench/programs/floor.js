// The least that a webhook server on Node can do: parse the review, and print a fixed patch or the same objects.
import { Buffer } from 'node:buffer';
import { createServer } from 'node:https';
import { env } from 'node:process';

const operations = [{ op: 'add', path: '/metadata/labels/team', value: 'unowned' }];
const patch = Buffer.from(JSON.stringify(operations)).toString('base64');

const respond = ({ uid, objects }) =>
  objects
    ? { uid, result: { status: 'Success' }, convertedObjects: objects }
    : { uid, allowed: true, patchType: 'JSONPatch', patch };

createServer({ cert: env.CERT, key: env.KEY, keepAliveTimeout: 120_000 }, (incoming, outgoing) => {
  const chunks = [];
  incoming.on('data', (chunk) => chunks.push(chunk));
  incoming.on('end', () => {
    const { apiVersion, kind, request } = JSON.parse(Buffer.concat(chunks).toString());
    const body = JSON.stringify({ apiVersion, kind, response: respond(request) });
    outgoing.writeHead(200, {
      'Content-Type': 'application/json',
      'Content-Length': Buffer.byteLength(body),
    });
    outgoing.end(body);
  });
}).listen(Number(env.PORT), '127.0.0.1');
