// What `--plugin` names, for the commands that compile TypeScript.
import { type Diagnostic, isError, printDiagnostic } from '../manifests/diagnostic.js';
import { locateModule, type ModuleSource } from '../plugins/module.js';
import { PluginSource } from '../tools/build/source.js';
import type { Io } from './io.js';

const TYPESCRIPT = /\.[cm]?ts$/;

export type PluginModule = string | PluginSource;

export const pluginModules = (specifiers: string[] = [], cwd: string): PluginModule[] =>
  specifiers.map((name) => (TYPESCRIPT.test(name) ? new PluginSource(name, cwd) : name));

export async function compileAll(modules: PluginModule[]): Promise<Diagnostic[]> {
  const bundles = await Promise.all(modules.flatMap((one) => (typeof one === 'string' ? [] : one.compile())));
  return bundles.flatMap(({ diagnostics }) => diagnostics);
}

/** For a command's own threads. Prints what the compiler says, and rejects after an error. */
export async function moduleSources(specifiers: string[], { cwd, stderr }: Io): Promise<ModuleSource[]> {
  const modules = pluginModules(specifiers, cwd);
  const diagnostics = await compileAll(modules);
  stderr.write(diagnostics.map(printDiagnostic).join(''));
  if (diagnostics.some(isError)) throw new Error('a file of --plugin does not compile');
  return modules.map((one) =>
    typeof one === 'string' ? locateModule(one, cwd) : { name: one.name, code: one.code },
  );
}
