import { readFileSync } from 'node:fs';
import { dirname, resolve, sep } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { messageOf } from '../../common/errors.js';
import { isObject } from '../../common/json.js';

export interface ExecEntry {
  apiVersion?: string;
  command?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
  provideClusterInfo?: boolean;
}

export interface ClusterEntry {
  server?: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
  'proxy-url'?: string;
  extensions?: { name: string; extension: unknown }[];
}

export interface UserEntry {
  token?: string;
  tokenFile?: string;
  username?: string;
  'client-certificate'?: string;
  'client-certificate-data'?: string;
  'client-key'?: string;
  as?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
  exec?: ExecEntry;
}

export interface KubeconfigFile {
  'current-context'?: string;
  contexts: { name: string; context?: { cluster?: string; user?: string } }[];
  clusters: { name: string; cluster?: ClusterEntry }[];
  users: { name: string; user?: UserEntry }[];
}

/** With every path made absolute. client-node's own reader drops the fields that it does not know. */
export function readKubeconfig(path: string): KubeconfigFile {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
    const [document] = parseAllDocuments(text, { version: '1.1', uniqueKeys: false });
    if (document?.errors[0]) throw document.errors[0];
    const content: unknown = document?.toJS() ?? {};
    if (!isObject(content)) throw new Error('it is not a YAML mapping');
    const [contexts, clusters, users] = [content.contexts, content.clusters, content.users].map((list) =>
      Array.isArray(list) ? list.filter(isObject) : [],
    );
    const file = { ...content, contexts, clusters, users } as unknown as KubeconfigFile;
    resolvePaths(file, dirname(path));
    return file;
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    throw new Error(`cannot read kubeconfig ${path}: ${messageOf(error).split('\n')[0]}`, { cause: error });
  }
}

function resolvePaths({ clusters, users }: KubeconfigFile, folder: string): void {
  for (const { cluster } of clusters) {
    if (cluster?.['certificate-authority'])
      cluster['certificate-authority'] = resolve(folder, cluster['certificate-authority']);
  }
  for (const { user } of users) {
    for (const field of ['tokenFile', 'client-certificate', 'client-key'] as const)
      if (user?.[field]) user[field] = resolve(folder, user[field]);
    // A bare name is looked up in PATH.
    if (user?.exec?.command?.includes(sep)) user.exec.command = resolve(folder, user.exec.command);
  }
}

/** A look-up finds the first entry of a name, as kubectl's does. */
export const mergeKubeconfigs = (files: KubeconfigFile[]): KubeconfigFile => ({
  'current-context': files.map((file) => file['current-context']).find(Boolean),
  contexts: files.flatMap(({ contexts }) => contexts),
  clusters: files.flatMap(({ clusters }) => clusters),
  users: files.flatMap(({ users }) => users),
});
