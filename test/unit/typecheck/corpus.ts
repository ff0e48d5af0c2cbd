// Correct expressions, by the resource that they are written for.
export const CORRECT = {
  pods: [
    "object.spec.containers.all(c, c.image.startsWith('registry.example/') && !c.image.endsWith(':latest'))",
    'object.spec.containers.all(c, has(c.securityContext) && c.securityContext.runAsNonRoot == true)',
    "(object.spec.containers + object.spec.initContainers).all(c, c.name.matches('^[a-z]+$'))",
    "object.spec.containers.all(c, quantity(c.resources.limits.memory).isLessThan(quantity('1Gi')))",
    "object.spec.containers.all(c, quantity(c.resources.requests['cpu']).compareTo(quantity('2')) <= 0)",
    '!has(object.spec.volumes) || object.spec.volumes.all(v, !has(v.hostPath))',
    'object.spec.?securityContext.?runAsUser.orValue(1) > 0',
    "object.metadata.?labels[?'team'].orValue('') != ''",
    'object.spec.?initContainers.orValue([]).all(c, size(c.command) < 3)',
    'object.spec.containers.all(i, c, i < 5 && c.name.size() > 0)',
    "object.metadata.labels.all(k, v, k.contains('/') || v.lowerAscii() == v)",
    'object.spec.containers.transformMap(i, c, c.name).exists(i, name, name.size() > i)',
    'object.spec.containers.transformList(i, c, has(c.ports), c.ports).flatten().all(p, p.hostPort == 0)',
    'object.spec.containers.transformMapEntry(i, c, {c.name: c.image}).size() > 0',
    'object.spec.containers.map(c, c.name).distinct().size() == object.spec.containers.size()',
    'object.spec.containers.filter(c, has(c.env)).all(c, c.env.exists_one(e, e.name == c.name))',
    "object.spec.containers.sortBy(c, c.name)[0].imagePullPolicy in ['Always', 'Never']",
    "object.spec.containers.all(c, c.livenessProbe.httpGet.port == 80 || c.livenessProbe.httpGet.port == 'http')",
    'object.spec.?activeDeadlineSeconds.optMap(s, s < 3600).orValue(true)',
    "[?object.spec.?nodeName].all(n, n.size() > 0) && {?'a': object.spec.?priority}.a > 0",
    'oldObject == null || object.spec.serviceAccountName == oldObject.spec.serviceAccountName',
    "request.operation != 'UPDATE' || 'system:masters' in request.userInfo.groups",
    "namespaceObject.metadata.labels['env'] == object.metadata.namespace",
    "authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()",
    "authorizer.requestResource.subresource('status').check('update').reason() == ''",
    "timestamp(object.metadata.creationTimestamp) + duration('1h') > timestamp('2020-01-01T00:00:00Z')",
    "sets.contains(['a', 'b'], object.metadata.finalizers)",
    "object.spec.hostAliases.all(a, cidr('10.0.0.0/8').containsIP(a.ip) && ip(a.ip).family() == 4)",
    '!format.dns1123Label().validate(object.spec.hostname).hasValue()',
    "url(object.metadata.annotations['docs']).getScheme() == 'https'",
    'object.spec.tolerations.map(t, t.tolerationSeconds).sum() < 1000',
  ],
  'deployments.apps': [
    'object.spec.replicas <= 10 && object.spec.replicas * 2 > object.status.readyReplicas',
    "object.spec.strategy.type == 'Recreate' || object.spec.strategy.rollingUpdate.maxSurge != 0",
    'object.spec.selector.matchLabels.all(k, object.spec.template.metadata.labels[k] == object.spec.selector.matchLabels[k])',
    "'%s has %d'.format([object.metadata.name, object.spec.replicas]).size() < 80",
    'double(object.spec.replicas) / 2.0 < 4.5 ? !object.spec.paused : object.spec.minReadySeconds >= 5',
    'object.spec.template.spec.containers.all(c, c.ports.all(p, p.containerPort > 1024))',
  ],
  services: [
    "object.spec.type != 'LoadBalancer' || object.spec.loadBalancerSourceRanges.all(r, isCIDR(r))",
    'object.spec.ports.all(p, type(p.targetPort) == string ? p.targetPort.size() < 16 : p.targetPort > 0)',
  ],
  configmaps: ["object.data.all(k, object.data[k].split('\\n').size() < 100) && !object.immutable"],
  'widgets.example.com': [
    'object.spec.size > 0 && object.spec.ratio * 2.0 < 1.0 && object.spec.ratio < 1',
    "object.spec.mode == 'Turbo' || object.spec.tags.join(',') != ''",
    "object.spec.namespace != '' == (object.spec.size > 0)",
    "object.spec['max-surge'] > 1 && 'size' in object.spec",
    'object.spec.parts.all(name, object.spec.parts[name].weight < 9) && object.spec.parts.lid.weight > 0',
    "object.spec.child.kind == 'Widget' && object.spec.child.metadata.name != '' && object.spec.child.spec.size > 0",
    "object.metadata.labels.team != '' && object.metadata.ownerReferences.all(o, o.controller)",
  ],
};

/** The expression with each of its field names misspelt in turn, and where. Keys of maps can be anything. */
export const typosOf = (expression) =>
  [
    ...expression
      .replace(/'[^']*'/g, (text) => ' '.repeat(text.length))
      .matchAll(/(?<=\.\??)[a-zA-Z_]\w*\b(?!\()/g),
  ]
    .filter(([name]) => !['memory', 'a', 'lid', 'team'].includes(name))
    .map(({ 0: name, index }) => ({
      name,
      offset: index,
      expression: `${expression.slice(0, index)}${name}q${expression.slice(index + name.length)}`,
    }));

/** Mistakes other than a misspelt field, with what we say of them. */
export const MISTAKES = [
  ['deployments.apps', "object.spec.replicas == '3'", 'int and string are never equal'],
  ['deployments.apps', "object.spec.replicas > '3'", "no matching overload for '>' applied to (int, string)"],
  ['deployments.apps', 'object.spec.replicas * 1.5 < 9.0', "no matching overload for '*'"],
  ['deployments.apps', "'n: ' + object.spec.replicas != ''", "no matching overload for '+'"],
  ['deployments.apps', 'object.spec.replicas && true', 'expected bool, found int'],
  ['deployments.apps', '!object.spec.replicas', 'expected bool, found int'],
  ['deployments.apps', 'object.spec.replicas ? true : false', 'expected bool, found int'],
  ['deployments.apps', "object.spec.replicas in ['1', '2']", 'int is never in list(string)'],
  ['deployments.apps', "object.spec.replicas.startsWith('1')", 'applied to int.startsWith(string)'],
  ['deployments.apps', 'object.spec.replicas.all(r, r > 0)', 'expected list or map or object, found int'],
  ['deployments.apps', 'object.spec.?replicas == 1', 'optional(int) and int are never equal'],
  [
    'deployments.apps',
    "object.spec.?replicas.orValue('1') == 1",
    'the fallback is string, where the value is int',
  ],
  ['deployments.apps', 'size(object.spec.containers) > 0', "did you mean 'template.spec.containers'?"],
  ['pods', "object.spec.containers.image != ''", 'object.spec.containers is of type list(object)'],
  ['pods', "object.spec.hostPID == 'x' in object.metadata.labels", 'bool and string are never equal'],
  ['pods', 'object.spec.hostPID ? true : object.spec.priority', 'expected bool, found int'],
  ['widgets.example.com', "object.spec['max-surge'] == ''", 'int and string are never equal'],
  ['pods', 'object.spec.containers.length > 0', "did you mean 'size()'?"],
  ['pods', "object.spec.containers['app'].image != ''", 'list(object) cannot be indexed with string'],
  ['pods', "object.metadata.labels[0] == ''", 'map(string, string) cannot be indexed with int'],
  ['pods', 'object.metadata.labels.enabled == true', 'string and bool are never equal'],
  ['pods', 'object.spec.containers.all(c, c.name)', 'expected bool, found string'],
  ['pods', "'app' in object.spec.containers", 'string is never in list(object)'],
  ['pods', "object.metadata.finalizers.contains('x')", 'use "item in collection"'],
  ['pods', 'object.spec.containers.all(i, c, c > i)', 'applied to (object, int)'],
  ['widgets.example.com', 'object.spec.ratio + 1 > 0', 'applied to (double, int)'],
  ['widgets.example.com', 'object.spec.tags == [1]', 'list(string) and list(int) are never equal'],
];
