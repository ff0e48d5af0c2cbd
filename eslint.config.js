import { readdirSync } from 'node:fs';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

/** The folders of src/, each of which may import only from those before it. */
const layers = [
  'common',
  'schema',
  'pki',
  'api',
  'kube',
  'control-plane',
  'admission',
  'typecheck',
  'manifests',
  'runtime',
  'server',
  'mutation',
  'conversion',
  'plugins',
  'model',
  'library',
  'testing',
  'sandbox',
  'controllers',
  'operator',
  'tools',
  'cli',
];

/** The folders of src/controllers, each of which may import only from those before it. */
const controllerFolders = [
  'objects',
  'state',
  'status',
  'answering',
  'system',
  'backend',
  'registration',
  'certificates',
  'typecheck',
  'hosting',
  'webhookset',
  'tenants',
];

const importsOf = (folders, message) => ({ regex: `^(\\.\\./)+(${folders.join('|')})/`, message });
const after = (order, name) => order.slice(order.indexOf(name) + 1);
const forbid = (folder, ...patterns) => ({
  files: [`src/${folder}/**`],
  rules: {
    'no-restricted-imports': [
      'error',
      { patterns, paths: [{ name: 'commander', message: 'Only src/cli declares flags.' }] },
    ],
  },
});

const laterLayers = (layer) =>
  importsOf(after(layers, layer), `src/${layer} may import only from the layers before it.`);
const tools = readdirSync(`${import.meta.dirname}/src/tools`);

const layerRules = [
  ...layers.slice(0, -1).map((layer) => forbid(layer, laterLayers(layer))),
  ...controllerFolders.map((folder) =>
    forbid(
      `controllers/${folder}`,
      laterLayers('controllers'),
      // One level up only: src has a typecheck folder too.
      {
        regex: `^\\.\\./(${[folder, ...after(controllerFolders, folder)].join('|')})/`,
        message: `Within src/controllers, imports run towards the start of: ${controllerFolders.join(', ')}.`,
      },
    ),
  ),
  ...tools.map((tool) =>
    forbid(
      `tools/${tool}`,
      laterLayers('tools'),
      importsOf(
        ['controllers', ...tools.filter((other) => other !== tool)],
        'What an engine shares with another, or with the controllers, belongs in a layer below them.',
      ),
    ),
  ),
];

export default defineConfig(
  { ignores: ['dist', '.cache'] },
  js.configs.recommended,
  ts.configs.recommended,
  { rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] } },
  {
    files: ['src/**/*.ts', 'hack/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-non-null-assertion': 'error',
    },
  },
  {
    files: ['src/**'],
    ignores: ['src/cli/**'],
    rules: {
      'no-restricted-properties': [
        'error',
        ...['env', 'argv', 'exit'].map((property) => ({
          object: 'process',
          property,
          message: 'Only src/cli reads flags and the environment, or ends the process.',
        })),
      ],
    },
  },
  // Chai's property assertions are bare expressions.
  { files: ['test/**'], rules: { '@typescript-eslint/no-unused-expressions': 'off' } },
  layerRules,
);
