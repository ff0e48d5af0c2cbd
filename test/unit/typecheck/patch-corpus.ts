// Mutations of a Pod. An end-to-end test shows that a real API server agrees with each verdict.

export const apply = (expression) => ({
  patchType: 'ApplyConfiguration',
  applyConfiguration: { expression },
});
export const jsonPatch = (expression) => ({ patchType: 'JSONPatch', jsonPatch: { expression } });
export const expressionOf = (mutations) =>
  [mutations]
    .flat()
    .map((one) => (one.jsonPatch ?? one.applyConfiguration).expression)
    .join(' then ');

const spec = (fields) => apply(`Object{spec: Object.spec{${fields}}}`);
const container = (fields) => spec(`containers: [Object.spec.containers{name: "app", ${fields}}]`);
const add = (path, value) => jsonPatch(`[JSONPatch{op: "add", path: ${path}, value: ${value}}]`);
const eachImage = (path) =>
  jsonPatch(
    `[0].map(i, JSONPatch{op: "replace", path: ${path}, value: "mirror/" + object.spec.containers[i].image})`,
  );
const patches = (...pairs) =>
  jsonPatch(`[${pairs.map(([path, value]) => `JSONPatch{op: "add", path: "${path}", value: ${value}}`)}]`);
const PROXY = 'Object.spec.initContainers{name: "proxy", image: "proxy"}';
const NO_SIDECARS = ['/spec/initContainers', '[]'];
const APPEND = ['/spec/initContainers/-', PROXY];

// A list stands for the mutations of one policy.
export const WORKING = [
  patches(NO_SIDECARS, APPEND),
  [patches(NO_SIDECARS, APPEND), patches(['/spec/initContainers/0', '{"name": "first", "image": "a"}'])],
  [patches(NO_SIDECARS), patches(NO_SIDECARS, APPEND)],
  [
    patches(NO_SIDECARS),
    spec('initContainers: [Object.spec.initContainers{name: "a", image: "a"}]'),
    patches(APPEND),
  ],
  [
    patches(NO_SIDECARS),
    jsonPatch(`has(object.spec.initContainers) ? ${expressionOf(patches(APPEND))} : []`),
  ],
  [
    patches(['/spec/containers/0/securityContext', '{}']),
    patches(['/spec/containers/0/securityContext/runAsUser', '1']),
  ],
  patches(['/spec/initContainers', '[{"name": dyn("a"), "image": dyn("a"), "tty": dyn(true)}]']),
  patches([
    '/spec/containers/-',
    'Object.spec.containers{name: "b", image: "b", env: [Object.spec.containers.env{name: "A"}]}',
  ]),
  apply('Object{}'),
  apply('Object{metadata: Object.metadata{labels: {"a": "b"}, finalizers: ["example.com/x"],},}'),
  apply(
    'Object{metadata: Object.metadata{annotations: Object.metadata.annotations{a: "Object{b: 1}"}}} // Nope{',
  ),
  apply(`Object{metadata: Object.metadata{?annotations: object.metadata.?labels}}`),
  apply('"a" in {"a": 1} ? Object{spec: Object.spec{hostname: true ? "a" : "b"}} : Object{}'),
  spec(
    'containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, imagePullPolicy: "Never"})',
  ),
  spec(
    'initContainers: [Object.spec.initContainers{name: "proxy", image: "proxy", restartPolicy: "Always"}]',
  ),
  container('resources: Object.spec.containers.resources{requests: {"cpu": "100m"}}'),
  container('ports: [Object.spec.containers.ports{containerPort: 80}]'),
  container('env: [Object.spec.containers.env{name: "A", value: "b"}]'),
  add('"/spec/containers/0/env"', '[{"name": "A", "value": "b"}]'),
  add('"/spec/tolerations/-"', 'Object.spec.tolerations{key: "a", operator: "Exists"}'),
  add('"/spec/tolerations/0"', '{"key": "a", "operator": "Exists"}'),
  add('"/spec/containers/0/args"', '["a"]'),
  add('"/spec/nodeSelector"', '{"a": "b"}'),
  add('"/metadata/labels/" + jsonpatch.escapeKey("example.com/a")', 'request.namespace'),
  add('"/metadata/labels/" + object.metadata.name', '"b"'),
  eachImage('"/spec/containers/" + string(i) + "/image"'),
  eachImage('"/spec/containers/%d/image".format([i])'),
  jsonPatch('[JSONPatch{op: "copy", from: "/metadata/name", path: "/spec/hostname"}]'),
  jsonPatch(
    '[JSONPatch{op: "remove", path: "/spec/tolerations/0"}] + [JSONPatch{op: "test", path: "/kind", value: "x"}]',
  ),
];

export const FAILING = [
  ...[
    `[${PROXY}]`,
    `[1].map(i, ${PROXY})`,
    `object.spec.?initContainers.orValue([]) + [${PROXY}]`,
    `dyn([dyn(${PROXY})])`,
    '[{"name": dyn("a"), "image": dyn("a"), "resources": dyn(Object.spec.initContainers.resources{})}]',
  ].map((value) => [patches(['/spec/initContainers', value]), 'inside a list or a map; write it as a map']),
  [
    patches(['/spec/affinity', '{"podAffinity": Object.spec.affinity.podAffinity{}}']),
    'inside a list or a map',
  ],
  [[patches(NO_SIDECARS), patches(APPEND)], 'drops the empty /spec/initContainers of an earlier mutation'],
  [[spec('initContainers: []'), patches(APPEND)], 'drops the empty /spec/initContainers'],
  [
    [
      jsonPatch(`has(object.spec.initContainers) ? [] : ${expressionOf(patches(NO_SIDECARS))}`),
      patches(['/spec/initContainers/0', PROXY]),
    ],
    'create it and add to it in one mutation',
  ],
  [
    [patches(['/spec/nodeSelector', '{}']), patches(['/spec/nodeSelector/a', '"b"'])],
    'drops the empty /spec/nodeSelector',
  ],
  [spec('hostnme: "a"'), "undefined field 'hostnme' in /spec; did you mean 'hostname'?"],
  [apply('Object{metadata: Object.metadata{lables: {"a": "b"}}}'), "did you mean 'labels'?"],
  [
    apply('Object{spec: Object.spek{hostname: "a"}}'),
    "the type of this field is Object.spec, not 'Object.spek'",
  ],
  [apply('Object.spec{hostname: "a"}'), "the type of this field is Object, not 'Object.spec'"],
  [apply('Objekt{}'), "is Object, not 'Objekt'"],
  [apply('{"spec": {"hostname": "a"}}'), 'expected Object{...}'],
  [apply('!has(object.spec.hostname) ? Object{spec: Object.spec{hostnme: "a"}} : Object{}'), "'hostnme'"],
  [spec('hostname: 1'), '/spec/hostname takes string, not int'],
  [spec('hostname: object.spec.hostnme'), "undefined field 'hostnme' in object.spec"],
  [
    spec('containers: Object.spec.containers{name: "app"}'),
    '/spec/containers takes list(object), not object',
  ],
  [spec('containers: [Object.spec.containers{image: "a"}]'), "needs 'name', by which it is merged"],
  [spec('containers: [Object.spec.containers.item{name: "app"}]'), 'is Object.spec.containers, not'],
  [
    spec('containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, imag: "a"})'),
    "'imag'",
  ],
  [
    spec('containers: object.spec.containers.map(c, Object.spec.containers.item{name: c.name})'),
    'is Object.spec.containers, not',
  ],
  [spec('tolerations: [Object.spec.tolerations{operator: "Exists"}]'), '/spec/tolerations is atomic'],
  [spec('nodeSelector: {"a": "b"}'), '/spec/nodeSelector is atomic'],
  [container('args: ["a"]'), '/spec/containers/*/args is atomic'],
  [container('imagePullPolicy: "always"'), "did you mean 'Always'?"],
  [container('env: [{"name": "A", "value": "b"}]'), 'expected Object.spec.containers.env{...}, found a map'],
  [
    add('"/spec/containers/-"', 'Object.spec.containers{name: "b", image: "b", env: [{"name": "A"}]}'),
    'found a map',
  ],
  [apply('Object{metadata: Object.metadata{labels: {"a": 1}}}'), '/metadata/labels/a takes string, not int'],
  [add('"/spec/hostnme"', '"a"'), "undefined field 'hostnme' in /spec; did you mean 'hostname'?"],
  [add('"/spec/hostNetwork"', '"true"'), '/spec/hostNetwork takes bool, not string'],
  [add('"/spec/containers/*/image"', '"a"'), "is a list: use an index, or - to append, not '*'"],
  [add('"/metadata/labels/example.com/a"', '"b"'), "write 'example.com~1a'"],
  [add('"spec.hostname"', '"a"'), 'a path is a JSON Pointer'],
  [add('"/spec/tolerations/-"', 'Object.spec.tolerations{operater: "Exists"}'), "did you mean 'operator'?"],
  [add('"/spec/tolerations/-"', '{"operater": "Exists"}'), "did you mean 'operator'?"],
  [
    add('"/spec/tolerations"', 'Object.spec.tolerations{operator: "Exists"}'),
    'takes list(object), not object',
  ],
  [eachImage('"/spec/containers/" + string(i) + "/imge"'), "did you mean 'image'?"],
  [eachImage('"/spec/contaners/%d/image".format([i])'), "did you mean 'containers'?"],
  [jsonPatch('[JSONPatch{op: "ad", path: "/spec/hostname", value: "a"}]'), "did you mean 'add'?"],
  [jsonPatch('[JSONPatch{op: "add", paht: "/spec/hostname", value: "a"}]'), "did you mean 'path'?"],
  [jsonPatch('[JSONPatch{op: "copy", path: "/spec/hostname"}]'), 'this JSONPatch needs from'],
  [jsonPatch('[JSONPatch{op: "remove", path: "/spec/toleration"}]'), "did you mean 'tolerations'?"],
  [jsonPatch('JSONPatch{op: "add", path: "/spec/hostname", value: "a"}'), 'expected list, found JSONPatch'],
];
