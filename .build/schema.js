// As a program: writes schema.json from the types of the JSON answers.
import {writeFileSync} from 'node:fs';
import {fileURLToPath} from 'node:url';
import {createGenerator} from 'ts-json-schema-generator';

const pathOf = relative => fileURLToPath(new URL(`../${relative}`, import.meta.url));

export const SCHEMA_FILE = pathOf('docs/schema.json');

export function schemaText() {
  const schema = createGenerator({
    path: pathOf('src/output/schema.ts'),
    tsconfig: pathOf('tsconfig.json'),
    skipTypeCheck: true,
  }).createSchema('Answer');
  return `${JSON.stringify(schema, null, 2)}\n`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(SCHEMA_FILE, schemaText());
