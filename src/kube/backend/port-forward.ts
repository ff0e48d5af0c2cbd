import { once } from 'node:events';
import type { RequestOptions } from 'node:https';
import { Duplex } from 'node:stream';
import type { KubeConfig } from '@kubernetes/client-node';
import { WebSocket } from 'ws';

// The kubelet's WebSocket protocol: a message starts with its channel, and a channel with two bytes of the port.
const PROTOCOL = 'v4.channel.k8s.io';
const DATA = 0;
const PORT_BYTES = 2;

const OPEN_TIMEOUT = 10_000;
const MAX_MESSAGE = 1 << 20;

export interface Tunnel {
  stream: Duplex;
  /** What the node said on the error channel, such as that nothing listens. */
  complaint(): string;
}

/** One connection to a pod's port, through the API server. Destroy the stream to close it. */
export async function portForward(
  config: KubeConfig,
  { namespace, pod, port }: { namespace: string; pod: string; port: number },
): Promise<Tunnel> {
  const options: RequestOptions = { allowPartialTrustChain: true };
  await config.applyToHTTPSOptions(options);
  const server = config.getCurrentCluster()?.server.replace(/\/$/, '');
  const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods/${encodeURIComponent(pod)}/portforward`;
  const socket = new WebSocket(`${server}${path}?ports=${port}`, PROTOCOL, {
    ...(options as WebSocket.ClientOptions),
    handshakeTimeout: OPEN_TIMEOUT,
    maxPayload: MAX_MESSAGE,
  });
  const stream = new Duplex({
    read: () => undefined,
    write: (chunk: Buffer, _, done) => socket.send(Buffer.concat([Buffer.of(DATA), chunk]), done),
    destroy(error, done) {
      socket.terminate();
      done(error);
    },
  });
  // The reader learns of a failure from the end of the stream.
  stream.on('error', () => undefined);
  socket.on('error', () => undefined).on('close', () => stream.push(null));

  const started = new Set<number | undefined>();
  let complaint = '';
  socket.on('message', (message: Buffer) => {
    const [channel] = message;
    const payload = message.subarray(started.has(channel) ? 1 : 1 + PORT_BYTES);
    started.add(channel);
    if (channel === DATA) stream.push(payload);
    else complaint ||= payload.toString();
  });
  await once(socket, 'open').catch(namingRight);
  // The container runtime says this last, after several hundred characters of its own identifiers.
  const refused = `connection refused: nothing listens on localhost:${port} in the pod`;
  return { stream, complaint: () => (complaint.includes('connection refused') ? refused : complaint) };
}

function namingRight(error: Error): never {
  if (!error.message.endsWith(' 403')) throw error;
  throw new Error('forbidden: that needs the rights to get and create pods/portforward', { cause: error });
}
