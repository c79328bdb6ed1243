import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {dump, load} from 'js-yaml';
import {fieldsRead} from '../../src/dumps/kube/fields.ts';
import {linesRead} from '../../src/dumps/kube/yaml-fields.ts';

const key = fc.constantFrom('name', 'labels', 'containers', 'ports', 'containerPort', 'podIP', 'env', 'kind', 'a b');
const text = fc.oneof(fc.string(), fc.constantFrom('name: x\n- y\n\n# z\n', 'long words '.repeat(20), '- name: x'));
const {mapping} = fc.letrec(tie => ({
  value: fc.oneof({maxDepth: 4}, text, fc.integer(), tie('mapping'), fc.array(tie('mapping'), {maxLength: 3})),
  mapping: fc.dictionary(key, tie('value'), {maxKeys: 4, noNullPrototype: true}),
}));
const pod = fc.record({kind: fc.constant('Pod'), metadata: mapping, spec: mapping, status: mapping});
const style = fc.record({
  noArrayIndent: fc.boolean(),
  indent: fc.constantFrom(2, 4),
  flowLevel: fc.constantFrom(-1, 2),
});

test('the lines that are read hold every field that is', () => {
  let shortened = 0;
  const property = fc.property(pod, style, fc.boolean(), (object, options, inList) => {
    const lines = dump(inList ? [object] : object, {...options, noRefs: true}).split('\n');
    const read = linesRead(lines, 0, lines.length);
    if (!read) return;
    shortened += Number(read.length < lines.length - 1);
    const [part, whole] = [read.map(index => lines[index]), lines].map(each => [load(each.join('\n'))].flat()[0]);
    assert.deepEqual(fieldsRead('Pod', part), fieldsRead('Pod', whole));
  });
  fc.assert(property, {seed: 1, numRuns: 600});
  assert.ok(shortened > 100, `${shortened}`);
});

test('an object with an alias is parsed whole', () => {
  const lines = ['kind: Pod', 'unread: &names', '  app: web', 'metadata:', '  labels: *names'];
  assert.equal(linesRead(lines, 0, lines.length), undefined);
});
