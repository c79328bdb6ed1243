import {createReadStream, existsSync, fstatSync, readdirSync, type Stats, statSync} from 'node:fs';
import {dirname, join, normalize} from 'node:path';
import {LIMITS, type ReportProblem, UserError} from '../base/problem.ts';
import {isBinaryCapture} from '../capture/binary.ts';
import {type Allowance, type Body, readPart, Spool} from './body.ts';
import {isUnusedInBundle} from './bundles.ts';
import {gunzip, isGzip, isTar, isZip, peekGzip, toUtf8, untar, unzip, utf16Of} from './unpack.ts';

/** Where an argument, a manifest or a bundle's layout says that files were taken. `host` is for a namespace other than its first. */
export type Given = {
  readonly node: string;
  readonly host?: string;
  readonly interface?: string;
  readonly byManifest?: boolean;
};

export type InputFile = {
  /** The path as reached from the arguments. */
  readonly file: string;
  readonly body: Body;
  readonly head: Buffer;
  readonly given?: Given;
  /** How many folders lie between it and the argument that led to it; -1 if it is the argument. */
  readonly depth: number;
};

const HEAD_BYTES = 4096;
const MOST_WRAPPINGS = 4;
const IGNORED = /^(?:\.|node_modules$|__MACOSX$|lost\+found$)/;
const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'no such file or folder',
  ENOTDIR: 'no such file or folder',
  EACCES: 'permission denied; a capture that root wrote may need chmod or chown',
  ELOOP: 'is a symbolic link that leads in a circle',
  ENOSPC: 'there is no room to unpack it; set TMPDIR to a larger disk',
};

export function describeFailure(error: unknown): string {
  const {code, message} = error as NodeJS.ErrnoException;
  if (code === undefined && !(error instanceof UserError)) throw error;
  return CAUSES[code ?? ''] ?? message;
}

function parseArgument(argument: string): {path: string; given?: Given} {
  const [, node, device, path] = /^([^=/]+)(?:\/([^=/]+))?=(.+)$/s.exec(argument) ?? [];
  return path === undefined || existsSync(argument) ? {path: argument} : {path, given: {node, interface: device}};
}

/** The shell creates the file of `> answer.txt` before hopline starts. */
const isOwnStream = ({dev, ino, size}: Stats): boolean =>
  size === 0 && [1, 2].map(descriptor => fstatSync(descriptor)).some(own => own.dev === dev && own.ino === ino);

/** Every file that the arguments lead to, unpacked, and once. */
export async function listFiles(paths: readonly string[], wantsCaptures: boolean, report: ReportProblem) {
  const files: InputFile[] = [];
  const onDisk: string[] = [];
  const seen = new Map<string, string>();
  const allowance: Allowance = {left: LIMITS.unpackedBytes};

  async function add(file: string, body: Body, given: Given | undefined, depth: number, wrappings = 0): Promise<void> {
    const head = readPart(body, 0, HEAD_BYTES);
    const encoding = utf16Of(head);
    if (encoding) return add(file, await toUtf8(body, encoding, allowance), given, depth, wrappings);
    if (!isGzip(head) && !isTar(head) && !isZip(head)) return void files.push({file, body, head, given, depth});
    if (wrappings === MOST_WRAPPINGS) throw new UserError(`is packed more than ${MOST_WRAPPINGS} times over`);
    const inner = isGzip(head) ? peekGzip(head) : head;
    if (!wantsCaptures && isBinaryCapture(inner)) return;
    if (isGzip(head) && !isTar(inner))
      return add(file, await gunzip(file, body, allowance, report), given, depth, wrappings + 1);
    const wants = (name: string, isLink: boolean): boolean =>
      !name.split('/').some(part => IGNORED.test(part)) && !isUnusedInBundle(join(file, name), isLink);
    for (const member of await (isZip(head) ? unzip : untar)(file, body, {allowance, report, wants})) {
      const path = join(file, member.name);
      await add(path, member.body, given, depth + member.name.split('/').length, wrappings + 1).catch(error =>
        report({file: path, message: describeFailure(error)}),
      );
    }
  }

  async function addStream(file: string, stream: AsyncIterable<Buffer>, given: Given | undefined): Promise<void> {
    const spool = new Spool(allowance);
    for await (const chunk of stream) spool.write(chunk);
    await add(file, spool.end(), given, -1);
  }

  function isNew(file: string, stats: Stats, given: Given | undefined): boolean {
    // One dump may be given for several nodes on purpose.
    const key = `${stats.dev} ${stats.ino || file} ${given?.node}`;
    const first = seen.get(key);
    const message = first === file ? 'is given twice, and used once' : `is the same as ${first}, and used once`;
    if (first === undefined) seen.set(key, file);
    else report({file, message});
    return first === undefined;
  }

  async function visit(file: string, given: Given | undefined, depth: number): Promise<void> {
    try {
      if (file === '-' && depth < 0) {
        if (process.stdin.isTTY) console.error('hopline: paste the text, then press Ctrl-D on an empty line');
        return await addStream(file, process.stdin, given);
      }
      const stats = statSync(file);
      if ((depth >= 0 && isOwnStream(stats)) || !isNew(file, stats, given)) return;
      if (stats.isFile()) onDisk.push(file);
      if (stats.isDirectory()) {
        const entries = readdirSync(file, {withFileTypes: true}).filter(({name}) => !IGNORED.test(name));
        if (entries.length === 0 && !isUnusedInBundle(join(file, '_'), false))
          report({file, message: 'is an empty folder'});
        // Links come last, so that a file is known by its own name.
        entries.sort((a, b) => Number(a.isSymbolicLink()) - Number(b.isSymbolicLink()) || (a.name < b.name ? -1 : 1));
        for (const entry of entries) {
          const path = join(file, entry.name);
          if (entry.isDirectory() || !isUnusedInBundle(path, entry.isSymbolicLink()))
            await visit(path, given, depth + 1);
        }
      } else if (stats.isFile() && (stats.size > 0 || depth >= 0))
        await add(file, {path: file, size: stats.size}, given, depth);
      // The files of /proc claim to be empty. A pipe that nobody asked for might never end.
      else if (depth < 0 && !stats.isCharacterDevice()) await addStream(file, createReadStream(file), given);
      else report({file, message: 'is not a regular file'});
    } catch (error) {
      report({file, message: describeFailure(error)});
    }
  }

  // An argument that names a node overrides a folder that holds the same file.
  const named = new Set<string>();
  for (const {path, given} of paths.map(parseArgument)) {
    const file = normalize(path).replace(/(?<=.)\/$/, '');
    if (given) named.add(file);
    await visit(file, given, -1);
  }
  const isNamed = (path: string): boolean => named.has(path) || (dirname(path) !== path && isNamed(dirname(path)));
  return {files: files.filter(({file, given}) => given || !isNamed(file)), onDisk};
}
