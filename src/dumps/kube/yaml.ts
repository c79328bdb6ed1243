// kubectl get -o yaml. Each object is parsed by itself, so that it has its line and damage costs only one object.
import {createRequire} from 'node:module';
import {objectOf} from '../json.ts';
import {asListing, isKubeObject, type KubeItem} from './item.ts';
import type {KubeDialect} from './kube-dialect.ts';
import {linesRead} from './yaml-fields.ts';

const ANNOTATION = /^flannel\.alpha\.coreos\.com\/[\w-]+: /;

export const kubeYaml: KubeDialect = {
  name: 'kubectl get -o yaml',
  claims: new RegExp(`^(?:- )?(?:apiVersion|kind): \\S+$|^items:$|${ANNOTATION.source}`),
  holds: /^(?:\s|- |---|#|[a-z][A-Za-z]+:(?! flags=))/,
  read({file, firstLine, lines, command}, skip) {
    const {load, JSON_SCHEMA}: typeof import('js-yaml') = createRequire(import.meta.url)('js-yaml');
    const items: KubeItem[] = [];
    const spans = objectSpans(lines);
    // The API server's lists name the kind once, as in PodList.
    const lists = lines
      .filter(line => line.startsWith('kind: '))
      .flatMap(line => /^kind: (\w*)List$/.exec(line)?.[1] ?? []);
    const apiVersion = lines.find(line => line.startsWith('apiVersion: '))?.slice('apiVersion: '.length);
    const shared = lists.length === 1 && lists[0] ? {apiVersion, kind: lists[0]} : undefined;
    for (const [from, to] of spans) {
      if (ANNOTATION.test(lines[from].trim())) {
        skip(from, 'an annotation alone does not name its node; give kubectl get nodes -o yaml');
        continue;
      }
      const read = linesRead(lines, from, to, shared?.kind) ?? Array.from({length: to - from}, (_, at) => from + at);
      try {
        const parsed = load(read.map(index => lines[index]).join('\n'), {schema: JSON_SCHEMA});
        const value = Array.isArray(parsed) ? {...shared, ...objectOf(parsed[0])} : objectOf(parsed);
        if (isKubeObject(value)) items.push({value, place: {file, line: firstLine + from}});
        else if (!`${value.kind}`.endsWith('List')) skip(from, 'an object without its kind or metadata');
      } catch (error) {
        const {reason, mark} = error as {reason?: string; mark?: {line: number}};
        skip(read[mark?.line ?? 0] ?? to - 1, `damaged YAML (${reason}); the object is left out`);
      }
    }
    // kubectl ends a list with its kind, so one without that line was cut.
    const isOneList = lists.length === 1 && items.length === spans.length;
    return isOneList ? asListing(items, command) : items;
  },
};

/** The first and past-the-last line of each document, or of each member where a document is a list. */
function objectSpans(lines: readonly string[]): [number, number][] {
  const spans: [number, number][] = [];
  let open: [number, number] | undefined;
  let inList = lines.find(line => line !== '')?.startsWith('- ') ?? false;
  let memberMark = inList ? '- ' : undefined;
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index];
    if (line.startsWith('items:')) {
      if (open && !inList) spans.pop();
      [open, inList, memberMark] = [undefined, true, /^ *- /.exec(lines[index + 1] ?? '')?.[0]];
      continue;
    }
    const opensDocument =
      line.startsWith('---') ||
      (line.startsWith('apiVersion:') && (inList || (open && lines[open[0]].startsWith('apiVersion:'))));
    if (opensDocument) [open, inList, memberMark] = [undefined, false, undefined];
    const opensMember = memberMark !== undefined && line.startsWith(memberMark);
    if (inList && !opensMember && /^[a-z]/.test(line)) open = undefined;
    else if (opensMember || (!open && !inList && /^\s*[a-z]/.test(line))) {
      open = [index, index];
      spans.push(open);
    }
    if (open) open[1] = index + 1;
  }
  return spans;
}
