import { expect } from 'chai';
import * as z from 'zod';
import { systemClock } from '../../../src/common/clock.js';
import { Shadow } from '../../../src/operator/shadow/shadow.js';
import { initPlugin } from '../../../src/plugins/load.js';
import { replyTo } from '../../../src/server/reply.js';
import { Secrecy } from '../../../src/server/secrecy.js';
import { validate } from '../../../src/testing/index.js';
import { rejection } from '../../support/wait.js';
import { recordingLogger, reviewOf, until } from './support.js';

const HIDDEN = 'hunter2';
const SECRET = { kind: { group: '', version: 'v1', kind: 'Secret' } };
const bytesOf = (request) => Buffer.from(JSON.stringify(reviewOf({ value: HIDDEN }, request)));
const fail = (error) => () => {
  throw error;
};

describe("the text of a Secret's review", () => {
  for (const [title, handler, shown] of [
    ['a parse error', ({ value }) => JSON.parse(value), 'SyntaxError'],
    ['a rejection', () => Promise.reject(new TypeError(HIDDEN, { cause: HIDDEN })), 'TypeError'],
    [
      "an error's name",
      fail(Object.assign(new Error(), { name: HIDDEN, constructor: { name: HIDDEN } })),
      'Error',
    ],
    ['a thrown string', fail(HIDDEN), 'a thrown string'],
    ['an object with no text form', fail(Object.create(null)), 'a thrown object'],
  ])
    it(`is withheld from ${title}`, async () => {
      const reply = await replyTo(
        bytesOf(SECRET),
        { type: 'Validating', handler: { validate: handler } },
        100,
      );
      expect(reply.status).to.equal(500);
      expect(reply.failure.split(' (')[0]).to.equal(shown);
      expect(JSON.stringify(reply)).not.to.include(HIDDEN);
    });

  it('is withheld from what a plugin logs after the call, and other calls log as before', async () => {
    const logger = recordingLogger();
    const secrecy = new Secrecy();
    let flush;
    const init = ({ logger }) => ({
      async validate({ value }, { kind }) {
        await Promise.resolve();
        if (kind.kind === 'Secret') flush = () => logger.info(value);
        else {
          logger.info('a pod');
          setTimeout(flush);
        }
      },
    });
    const plugin = { name: 'batch', config: z.unknown(), wants: { logger: true }, init };
    const { handler } = await initPlugin(plugin, 'Validating', {}, { flags: {}, logger, secrecy });
    for (const request of [SECRET, {}])
      await replyTo(bytesOf(request), { type: 'Validating', handler, secrecy }, 100);
    await until(() => logger.lines.length === 2);
    expect(logger.lines.map(({ message }) => message.split(';')[0])).to.eql([
      'a pod',
      'The plugin logged an entry',
    ]);
  });

  it("is withheld from a shadow's log and verdicts", async () => {
    const logger = recordingLogger();
    const recent = [];
    const recorder = { arrived() {}, ended: (_, one) => recent.push(one) };
    const shadow = new Shadow(
      { answer: async () => ({ status: 502, body: HIDDEN }) },
      {
        set: 's',
        webhook: { name: 'w', type: 'Validating' },
        recorder,
        replica: { bytes: 0, limit: 2 ** 20 },
        clock: systemClock,
        logger,
      },
    );
    await shadow.answer(bytesOf(SECRET));
    await until(() => logger.lines.length > 0);
    expect(logger.lines[0].error).to.include('HTTP 502');
    expect(JSON.stringify([logger.lines, recent])).not.to.include(HIDDEN);
  });

  it("is shown in a plugin's own tests", async () => {
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'one' } };
    expect((await rejection(validate({ validate: fail(new Error(HIDDEN)) }, secret))).message).to.equal(
      HIDDEN,
    );
  });
});
