import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { isObject, type JsonObject, parseJson, printJson } from '../common/json.js';
import { withoutPathSecrets } from '../common/secret-path.js';
import type { KubeObject } from '../kube/resources.js';
import { warningsOf } from '../kube/transport.js';

export interface User {
  user: string;
  groups: string[];
}

export interface Call {
  method?: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string>;
  body?: object;
  /** Default: server-side apply. */
  patchType?: 'merge-patch+json';
  as?: User;
}

export interface Answer {
  ok: boolean;
  code: number;
  /** An object, or a Status. */
  body: JsonObject;
  text: string;
  warnings: string[];
}

// Longer than the API server lets a write take.
const TIMEOUT = 70_000;

// Node writes headers as Latin-1, and Kubernetes as UTF-8.
const toHeader = (value: string): string => Buffer.from(value).toString('latin1');

export const reasonOf = ({ body, code }: Answer): string =>
  typeof body.message === 'string' ? body.message : `HTTP ${code}`;

/** Calls the throwaway API server as any user. Unlike the operator's client it never retries, and returns refusals and warnings. */
export class Api {
  private readonly agent = new https.Agent({ keepAlive: true });

  /** `as` is who calls unless a call says otherwise. */
  constructor(
    private readonly admin: { server: string; ca: string; token: string },
    private readonly as: User,
  ) {}

  async send({ method = 'GET', path, query, body, patchType, as = this.as }: Call): Promise<Answer> {
    const { server, ca, token } = this.admin;
    const payload = Buffer.from(body ? printJson(body) : '');
    const headers = {
      authorization: `Bearer ${token}`,
      'impersonate-user': toHeader(as.user),
      'impersonate-group': as.groups.map(toHeader),
      'content-type': `application/${method === 'PATCH' ? (patchType ?? 'apply-patch+yaml') : 'json'}`,
      'content-length': payload.length,
    };
    const options = {
      method,
      headers,
      ca,
      agent: this.agent,
      signal: AbortSignal.timeout(TIMEOUT),
      maxHeaderSize: 1 << 20,
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      https
        .request(`${server}${path}?${new URLSearchParams(query).toString()}`, options, resolve)
        .on('error', reject)
        .end(payload);
    });
    const code = response.statusCode ?? 500;
    const received = await text(response);
    const content = code < 300 ? received : withoutPathSecrets(received);
    const parsed = response.headers['content-type']?.includes('json') ? parseJson(content) : undefined;
    const warnings = warningsOf(response);
    return { ok: code < 300, code, body: isObject(parsed) ? parsed : {}, text: content, warnings };
  }

  /** Rejects unless the call succeeds. */
  async must(call: Call): Promise<Answer> {
    const answer = await this.send(call);
    if (!answer.ok) throw new Error(reasonOf(answer));
    return answer;
  }

  async get<T = KubeObject>(path: string, query?: Call['query']): Promise<T | undefined> {
    const answer = await this.send({ path, query });
    if (!answer.ok && answer.code !== 404) throw new Error(reasonOf(answer));
    return answer.ok ? (answer.body as T) : undefined;
  }

  /** Empty for a kind that is not served. */
  async list<T = KubeObject>(path: string, query?: Call['query']): Promise<T[]> {
    return (await this.get<{ items?: T[] | null }>(path, query))?.items ?? [];
  }

  close(): void {
    this.agent.destroy();
  }
}
