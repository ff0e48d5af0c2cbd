import { join } from 'node:path';
import { expect } from 'chai';
import ts from 'typescript';
import { ROOT } from '../../../hack/files.js';
import { builtInCatalog } from '../../../src/typecheck/offline.js';

const FIXTURE = join(ROOT, 'test/unit/testing/typed-plugins.ts');

describe('the types of the plugin contract', function () {
  this.timeout(300_000);
  let program, checker;
  before(() => {
    const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), ts.sys.readFile);
    program = ts.createProgram([FIXTURE], ts.parseJsonConfigFileContent(config, ts.sys, ROOT).options);
    checker = program.getTypeChecker();
  });

  it('compile plugins of the first release and of this one, and refuse their mistakes', () => {
    const file = program.getSourceFile(FIXTURE);
    const errors = program.getSemanticDiagnostics(file).map(({ start, messageText }) => {
      const { line } = file.getLineAndCharacterOfPosition(start);
      return `${line + 1}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`;
    });
    expect(errors).to.eql([]);
  });

  it("have the fields and types of the API server's own schemas, in every kind that is exported", async () => {
    const catalog = await builtInCatalog();
    const { resources } = await catalog.contents();
    const endpoints = (await Promise.all(resources.map((one) => catalog.endpointsOf(one)))).flat();
    const differences = [];
    const seen = new Map();
    const fields = new Set();

    function compare(declared, schema, path) {
      const type = checker.getNonNullableType(declared);
      if (!seen.has(type)) seen.set(type, new Set());
      if (seen.get(type).has(schema)) return;
      seen.get(type).add(schema);
      const differs = (expected) =>
        differences.push(`${path} is ${checker.typeToString(type)}, not ${expected}`);
      const scalars = (type.isUnion() ? type.types : [type]).map((one) =>
        checker.typeToString(checker.getBaseTypeOfLiteralType(one)),
      );
      const isOnly = (...names) =>
        names.sort().join() === [...new Set(scalars)].sort().join() || differs(names);

      if (schema.properties) {
        const own = new Map(type.getProperties().map((one) => [one.name, checker.getTypeOfSymbol(one)]));
        for (const name of new Set([...own.keys(), ...Object.keys(schema.properties)])) {
          fields.add(name);
          if (own.has(name) && schema.properties[name])
            compare(own.get(name), schema.properties[name], `${path}.${name}`);
          else differences.push(`${path}.${name} is only in the ${own.has(name) ? 'type' : 'schema'}`);
        }
      } else if (schema.items) compare(type.getNumberIndexType(), schema.items, `${path}[]`);
      else if (schema.additionalProperties)
        compare(type.getStringIndexType(), schema.additionalProperties, `${path}.*`);
      // A quantity may be written as a number, but is always sent as a string.
      else if (schema.format === 'quantity') isOnly('string');
      else if (schema['x-kubernetes-int-or-string']) isOnly('number', 'string');
      else if (['int64', 'double'].includes(schema.format)) isOnly('bigint', 'number');
      else if (schema.type === 'integer') isOnly('number');
      else if (schema.type && schema.type !== 'object') isOnly(schema.type);
      else if (!scalars.includes('JsonObject')) differs('Json');
    }

    const module = checker.getSymbolAtLocation(program.getSourceFile(join(ROOT, 'src/kube/kinds.ts')));
    const parts = [];
    for (const symbol of checker.getExportsOfModule(module)) {
      const model = /Wire<k8s\.(V\d)/.exec(symbol.declarations[0].getText());
      const { kind } =
        endpoints.find(
          ({ kind }) => kind.kind === symbol.name && kind.version === model?.[1].toLowerCase(),
        ) ?? {};
      if (kind) compare(checker.getDeclaredTypeOfSymbol(symbol), await catalog.schemaOf(kind), symbol.name);
      else parts.push(symbol.name);
    }
    expect(differences).to.eql([]);
    expect(parts).to.have.members(['Wire', 'ObjectMeta', 'PodSpec', 'PodTemplateSpec', 'Container']);
    expect([...fields]).to.include.members([
      'from',
      'default',
      'enum',
      '$ref',
      'x-kubernetes-list-type',
      'targetPort',
      'creationTimestamp',
    ]);
  });
});
