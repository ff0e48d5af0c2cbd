import { withoutPathSecrets } from '../../../common/secret-path.js';
import type { PatchOperation } from '../../../kube/client.js';
import type { ClientConfig } from '../../../kube/resources.js';

/** Brings what follows the CA up to date in the clientConfig at `at`: its caBundle, and its path's secret. */
export function renewalPatch(
  at: string,
  stored: ClientConfig = {},
  wanted: ClientConfig = {},
): PatchOperation[] {
  const [from, to] = [stored.service?.path ?? '', wanted.service?.path ?? ''];
  const operations: PatchOperation[] = [];
  if (wanted.caBundle && wanted.caBundle !== stored.caBundle)
    operations.push({ op: 'add', path: `${at}/caBundle`, value: wanted.caBundle });
  if (from !== to && withoutPathSecrets(from) === withoutPathSecrets(to))
    operations.push({ op: 'add', path: `${at}/service/path`, value: to });
  return operations;
}
