import { resource } from '../../src/kube/resources.js';

export const pods = resource('v1', 'Pod', 'pods');

export const pod = (namespace, name = 'probe', spec = {}) => ({
  metadata: { name, namespace },
  spec: { containers: [{ name: 'app', image: 'app' }], ...spec },
});

export const rule = (resources, operations = ['CREATE'], group = '') => ({
  apiGroups: [group],
  apiVersions: [group === '*' ? '*' : 'v1'],
  operations,
  resources,
});

export const ON_CONFIGMAPS = [rule(['configmaps'])];

/** A hosted webhook that gives ConfigMaps the label `name`. */
export const labelling = (name, value = 'yes', more = {}) => ({
  name,
  type: 'Mutating',
  rules: ON_CONFIGMAPS,
  defaults: [{ path: `/metadata/labels/${name}`, value }],
  ...more,
});

/** A webhook on ConfigMaps that a Backend answers. */
export const served = (name, backend, more = {}) => ({
  name,
  type: 'Mutating',
  rules: ON_CONFIGMAPS,
  service: { ...backend.reference, path: `/${name}` },
  tls: { secretName: backend.secretName },
  ...more,
});

/** Certificates that rotate without the minute's wait. */
export const QUICK = { certificates: { settleTime: '300ms' } };
