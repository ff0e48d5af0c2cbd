import type { IncomingMessage } from 'node:http';
import { messageOf } from '../common/errors.js';
import type { Client } from './client.js';
import type { KubeObject } from './resources.js';
import { ApiError, type Request } from './transport.js';

/** What came of a request: an object or a refusal. `code` is 0 if the API server did not answer. */
export interface ApiAnswer {
  object?: KubeObject;
  created?: boolean;
  refusal?: { code: number; reason: string; message: string };
  warnings: string[];
}

/** Longer than the API server lets a request take, so that its own error says which webhook was slow. */
export const ADMISSION_TIMEOUT = 70_000;

/** The JSON parser's own message quotes the body, which can be a Secret. */
export const describeError = (error: unknown): string =>
  error instanceof SyntaxError ? 'the answer is not valid JSON' : messageOf(error);

/** For a request whose refusal is a result, such as a dry run that shows what admission does. It never rejects. */
export async function ask(client: Client, request: Request): Promise<ApiAnswer> {
  const answer: ApiAnswer = { warnings: [] };
  const onResponse = (response: IncomingMessage): void => {
    answer.created = response.statusCode === 201;
    answer.warnings = warningsOf(response);
  };
  try {
    answer.object = await client.send({ timeout: ADMISSION_TIMEOUT, ...request, onResponse });
  } catch (error) {
    const { code = 0, reason = '' } = error instanceof ApiError ? error : {};
    answer.refusal = { code, reason, message: describeError(error) };
  }
  return answer;
}

export const asDryRun = (request: Request): Request => ({
  ...request,
  query: { ...request.query, dryRun: 'All' },
});

/** Node reads headers as Latin-1, and Kubernetes writes UTF-8. */
const warningsOf = ({ headersDistinct }: IncomingMessage): string[] =>
  (headersDistinct.warning ?? []).map((header) =>
    Buffer.from(header, 'latin1')
      .toString()
      .replace(/^299 \S+ "(.*)"$/s, '$1')
      .replace(/\\(.)/g, '$1'),
  );
