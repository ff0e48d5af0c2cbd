export { type Clock, systemClock } from './common/clock.js';
export { cloneJson, type Json, type JsonObject } from './common/json.js';
export type { Logger } from './common/logger.js';
export type { Client } from './kube/client.js';
export type * from './kube/kinds.js';
export type { PolicyRule } from './kube/rbac.js';
export { type Collection, type KubeObject, type Resource, resource } from './kube/resources.js';
export { type HostedWebhook, type HostOptions, hostWebhooks, type WebhookHost } from './library/host.js';
export {
  type ConversionDefinition,
  type ConversionPlugin,
  type ConversionSetup,
  type ConversionVersion,
  defineConversion,
} from './conversion/define.js';
export { conversionPlugin } from './conversion/index.js';
export { defaultTolerationSeconds } from './plugins/default-toleration-seconds.js';
export { defaultsPlugin } from './plugins/defaults.js';
export { PluginError } from './plugins/load.js';
export { uniqueIngressHostIn } from './plugins/unique-ingress-host.js';
export type { GroupVersionKind, Schema, SchemaSource } from './schema/schema.js';
export * from './server/plugin.js';
export { type Limits, type Outcome, type PemPair, type Route, WebhookServer } from './server/server.js';
