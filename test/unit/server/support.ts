import https from 'node:https';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { cloneJson, parseJson, printJson, setOwn } from '../../../src/common/json.js';
import { parsePointer } from '../../../src/common/pointer.js';
import { issueCa, issueLeaf } from '../../../src/pki/issue.js';
import { admit } from '../../../src/server/admission.js';

export function recordingLogger(lines = []) {
  const record = (message, fields) => lines.push({ message, ...fields });
  const logger = { lines, debug: record, info: record, warn: record, error: record, child: () => logger };
  return logger;
}

/** A clock that moves only when told to. */
export function manualClock() {
  const timers = new Set();
  let time = 0;
  return {
    timers,
    now: () => time,
    monotonic: () => time,
    after(ms, callback) {
      const timer = { at: time + ms, callback };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    advance(ms) {
      time += ms;
      for (const timer of [...timers]) if (timer.at <= time && timers.delete(timer)) timer.callback();
    },
  };
}

export async function until(condition) {
  while (!(await condition())) await new Promise((resolve) => setTimeout(resolve, 2));
}

export async function authority() {
  const term = { now: Date.now(), lifetime: 3_600_000 };
  const ca = await issueCa('test', term);
  const issue = async (...names) => {
    const { certificate, key } = await issueLeaf(ca, names, term);
    return { cert: certificate.pem, key };
  };
  return { ca: ca.certificate.pem, issue };
}

/** `body` is sent whole, or is a function that writes to the request itself. */
export const send = ({ body, ...options }) =>
  new Promise((resolve, reject) => {
    const headers = { 'content-type': 'application/json', ...options.headers };
    const request = https.request({ host: '127.0.0.1', method: 'POST', agent: false, ...options, headers });
    request.on('error', reject).on('response', (response) => {
      const { statusCode: status, headers, socket } = response;
      const certificate = socket.getPeerX509Certificate()?.toString().trim();
      text(response).then((text) => resolve({ status, headers, text, certificate }), reject);
    });
    if (typeof body === 'function') body(request);
    else request.end(typeof body === 'object' ? printJson(body) : body);
  });

export const reviewOf = (object, request = {}) => ({
  apiVersion: 'admission.k8s.io/v1',
  kind: 'AdmissionReview',
  request: {
    uid: 'u1',
    kind: { group: '', version: 'v1', kind: 'Pod' },
    resource: { group: '', version: 'v1', resource: 'pods' },
    namespace: 'shop',
    operation: 'CREATE',
    userInfo: { username: 'admin' },
    object,
    oldObject: null,
    ...request,
  },
});

/** Applies RFC 6902 strictly: a missing parent or target fails. */
export function applyPatch(object, patch) {
  const root = cloneJson(object);
  for (const operation of patch) {
    const { op, path, value } = operation;
    const segments = parsePointer(path);
    const key = segments.pop();
    const parent = segments.reduce(
      (node, segment) => (expect(Object.hasOwn(node, segment), path).true, node[segment]),
      root,
    );
    expect('value' in operation, path).to.equal(op !== 'remove');
    if (op !== 'add') expect(Object.hasOwn(parent, key), path).true;
    if (Array.isArray(parent)) {
      expect(Number(key), path).to.be.within(0, parent.length);
      parent.splice(Number(key), op === 'add' ? 0 : 1, ...(op === 'remove' ? [] : [value]));
    } else if (op === 'remove') delete parent[key];
    else setOwn(parent, key, value);
  }
  return root;
}

export const patchIn = ({ patch }) => (patch ? parseJson(Buffer.from(patch, 'base64').toString()) : []);

/** The object as the API server would hold it after the handler's patch. */
export async function mutated(handler, object, request) {
  const { review } = await admit(reviewOf(cloneJson(object), request), { type: 'Mutating', handler });
  return applyPatch(object, patchIn(review.response));
}

const key = (fc) =>
  fc.constantFrom('a', 'b', '0', '', 'a/b', '~1', '__proto__', 'constructor', 'toJSON', 'length');

/** Small JSON with the keys that go wrong. */
export const arbitraryJson = (fc) => ({
  key: key(fc),
  ...fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, 1, '', 'x', false, 2n ** 63n - 1n),
      tie('list'),
      tie('map'),
    ),
    list: fc.array(tie('value'), { maxLength: 3 }),
    map: fc.array(fc.tuple(key(fc), tie('value')), { maxLength: 4 }).map(Object.fromEntries),
  })),
});

/** Deep equality that also tells an own `__proto__` or `constructor` from an inherited one. */
export const canonical = (value) =>
  typeof value !== 'object' || value === null
    ? value
    : Array.isArray(value)
      ? value.map(canonical)
      : {
          members: Object.keys(value)
            .sort()
            .map((name) => [name, canonical(value[name])]),
        };
