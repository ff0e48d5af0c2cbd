import type { Webhook } from '../../api/webhook.js';
import type { LogFields } from '../../common/logger.js';
import type { PluginSummary } from '../../plugins/builtin.js';
import type { Credentials } from '../../kube/kubeconfig/access.js';
import type { KubeObject } from '../../kube/resources.js';
import type { Remark } from '../../manifests/diagnostic.js';
import type { TriedHandler } from '../../model/acceptance/handler.js';
import type { PluginFacts } from '../../plugins/facts.js';
import type { Refusal } from '../../plugins/load.js';
import type { ModuleSource } from '../../plugins/module.js';
import type { SchemaSource } from '../../schema/schema.js';
import type { ProtectionType, Reply } from '../../server/route.js';
import type { LogSink } from '../threads/log.js';
import type { Crash, Thread } from '../threads/thread.js';

/** What the main thread calls on a plugin module's thread. */
export interface ModuleMethods {
  describe(): Promise<PluginSummary[]>;
  facts(): Promise<PluginFacts[]>;
  configRemarks(plugin: string, config: unknown): Promise<Remark[]>;
  check(webhook: Webhook, inUse?: boolean): Promise<TriedHandler>;
  load(id: number, webhook: Webhook, logFields: LogFields): Promise<Refusal | undefined>;
  answer(id: number, body: Uint8Array, call: number, protection?: ProtectionType): Reply | Promise<Reply>;
  /** That call has missed its deadline. */
  expire(call: number): void;
  release(id: number): Promise<void>;
  held(collectAbove: number): number;
}

/** A command learns of its cluster while the module loads. */
export interface Connectable {
  connect(credentials: Credentials): void;
  /** In place of a cluster. */
  fillCaches(objects: KubeObject[]): void;
}

/** What a plugin module's thread calls on the main thread. */
export interface ModuleOwner extends LogSink, Required<SchemaSource> {
  /** Writes to standard error, in order with the thread's answers. */
  print(text: string): void;
  cannotLoad(message: string): void;
  /** Comes before any of the module's code runs. */
  started(procFolder: string | undefined): void;
  /** All else is loaded, and the module's code runs next. */
  running(): void;
}

export type ModuleThread = Thread<ModuleMethods & Connectable>;

export type StartModule = (
  source: ModuleSource,
  onCrash: (crash: Crash) => void,
  onLinesDropped?: (lines: number) => void,
) => ModuleThread;
