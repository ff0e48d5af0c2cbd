import { stat } from 'node:fs/promises';
import { isBuiltin } from 'node:module';
import { dirname, relative, resolve } from 'node:path';
import {
  build,
  type BuildFailure,
  type BuildOptions,
  type Message,
  type Metafile,
  type Plugin,
} from 'esbuild';
import { MAX_CODE_BYTES } from '../../api/backends.js';
import { messageOf } from '../../common/errors.js';
import { some } from '../../common/words.js';
import { printLines } from '../../plugins/code/lines.js';
import { BANNER, suppliedUrl } from '../../plugins/code/load.js';
import { SUPPLIED, suppliedImports } from '../../plugins/code/syntax.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';
import { originsOf } from './origins.js';
import { withoutVariables } from './variables.js';

export interface Bundle {
  /** Absent if there is an error. */
  code?: string;
  diagnostics: Diagnostic[];
  /** The files that `code` was made from. */
  inputs?: string[];
}

export interface BundleOptions {
  cwd: string;
  minify?: boolean;
  /** The module is not for a set, which limits its size. */
  anySize?: boolean;
}

/** The supplied package that a specifier means, if any. */
const suppliedAs = (specifier: string): string | undefined =>
  specifier === 'zod/v4' ? 'zod' : SUPPLIED.find((name) => name === specifier);

/**
 * Leaves supplied packages and Node's modules as imports. A `require` of one becomes an import too, since an ES module
 * has no `require`.
 */
const leaveOut: Plugin = {
  name: 'leave-out',
  setup(bundler) {
    bundler.onResolve({ filter: /^[^./]/ }, ({ path: specifier, kind }) => {
      const path = isBuiltin(specifier) ? specifier : suppliedAs(specifier);
      if (path === undefined) return undefined;
      return kind === 'require-call' ? { path, namespace: 'required' } : { path, external: true };
    });
    bundler.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `import ${isBuiltin(path) ? '' : '* as '}all from ${JSON.stringify(path)}; module.exports = all;`,
    }));
  },
};

/** Puts a list of its exports in the place of each supplied package, so that esbuild finds a misspelt import. */
const outline: Plugin = {
  name: 'outline',
  setup(bundler) {
    bundler.onResolve({ filter: /^[^./]/ }, ({ path: specifier }) => {
      const path = suppliedAs(specifier);
      return path === undefined ? undefined : { path, namespace: 'supplied' };
    });
    bundler.onLoad({ filter: /./, namespace: 'supplied' }, async ({ path }) => {
      const names = Object.keys((await import(suppliedUrl(path))) as object);
      return { contents: `let any; export { ${names.map((name) => `any as ${name}`).join(', ')} };` };
    });
  },
};

/** Compiles a plugin and what it imports into one module. Runs none of it. */
export async function bundle(file: string, { cwd, minify, anySize }: BundleOptions): Promise<Bundle> {
  const entry = resolve(cwd, file);
  const refuse = (message: string): Bundle => ({ diagnostics: [{ file, severity: 'error', message }] });
  if (!(await stat(entry).catch(() => undefined))?.isFile()) return refuse('there is no such file');

  const options = {
    entryPoints: [entry],
    // Comments in the output name files from here, so that it is the same from any working directory.
    absWorkingDir: dirname(entry),
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    // A package's ES build can be shaken down to what is used.
    mainFields: ['module', 'main'],
    banner: { js: BANNER },
    minify,
    // Flux's substitution would rewrite the `${name}` in a template literal.
    supported: { 'template-literal': false },
    // `flux envsubst` silently drops a file from its first line of 64 KiB.
    lineLimit: 16_384,
    write: false,
    metafile: true,
    logLevel: 'silent',
    // Libraries often catch the failure of such a call, so it is no error.
    logOverride: { 'unsupported-require-call': 'warning' },
  } satisfies BuildOptions;
  const diagnose = (severity: 'error' | 'warning', { text, location }: Message): Diagnostic => ({
    file: location ? relative(cwd, resolve(options.absWorkingDir, location.file)) : file,
    ...(location && { line: location.line, column: location.column + 1 }),
    severity,
    message: text.replace(/"supplied:/g, '"'),
  });
  try {
    const { warnings } = await build({ ...options, plugins: [outline] });
    const { outputFiles, metafile } = await build({
      ...options,
      plugins: [leaveOut],
      // Nothing is written. A source map only needs a name.
      outfile: 'module.js',
      sourcemap: 'external',
      sourcesContent: false,
    });
    const [text = '', map = ''] = ['.js', '.map'].map(
      (end) => outputFiles.find(({ path }) => path.endsWith(end))?.text,
    );
    const plain = withoutVariables(text);
    // A minified line holds many of the source's. And a module that fits without its lines is not refused for them.
    const traceable = minify ? plain : plain + printLines(originsOf(text, map));
    const code = Buffer.byteLength(traceable) > MAX_CODE_BYTES ? plain : traceable;
    const fault = faultOf(code, metafile, { minify, anySize });
    const inputs = Object.keys(metafile.inputs).map((input) => resolve(options.absWorkingDir, input));
    return fault
      ? refuse(fault)
      : { code, inputs, diagnostics: warnings.map((one) => diagnose('warning', one)) };
  } catch (error) {
    const { errors } = error as Partial<BuildFailure>;
    if (!errors) throw error;
    return { diagnostics: errors.map((one) => diagnose('error', one)) };
  }
}

const kib = (bytes: number): string => `${Math.ceil(bytes / 1024)} KiB`;

/** Why the operator would refuse the module. */
function faultOf(
  code: string,
  { outputs }: Metafile,
  { minify, anySize }: Partial<BundleOptions>,
): string | undefined {
  const output = Object.values(outputs).find(({ entryPoint }) => entryPoint);
  const size = Buffer.byteLength(code);
  if (size > MAX_CODE_BYTES && !anySize) {
    const advice = minify ? '' : '. Try --minify';
    return `the module is ${kib(size)}, over the limit of ${kib(MAX_CODE_BYTES)}. Its largest parts: ${some(partsOf(output?.inputs ?? {}))}${advice}`;
  }
  if (!output?.exports.includes('default'))
    return 'it has no default export. Export a plugin, or a list of plugins, as the default';
  try {
    return void suppliedImports(code);
  } catch (error) {
    return `it ${messageOf(error)}`;
  }
}

/** Packages and the plugin's own files, largest first. */
function partsOf(inputs: Metafile['outputs'][string]['inputs']): string[] {
  const sizes = new Map<string, number>();
  for (const [file, { bytesInOutput }] of Object.entries(inputs)) {
    const part = /.*node_modules\/((@[^/]+\/)?[^/]+)/.exec(file)?.[1] ?? file;
    sizes.set(part, (sizes.get(part) ?? 0) + bytesInOutput);
  }
  return [...sizes].sort(([, a], [, b]) => b - a).map(([part, bytes]) => `${part} (${kib(bytes)})`);
}
