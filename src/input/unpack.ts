import {posix} from 'node:path';
import {Writable} from 'node:stream';
import {pipeline} from 'node:stream/promises';
import {constants, createGunzip, gunzipSync} from 'node:zlib';
import {type ReportProblem, UserError} from '../base/problem.ts';
import {type Allowance, type Body, chunksOf, Spool} from './body.ts';

export const isGzip = (head: Buffer): boolean => head[0] === 0x1f && head[1] === 0x8b;
export const isTar = (head: Buffer): boolean => head.toString('latin1', 257, 262) === 'ustar';
export const isZip = (head: Buffer): boolean => /^504b0(?:304|506)/.test(head.toString('hex', 0, 4));

type Member = {readonly name: string; readonly body: Body};
type Unpacking = {
  readonly allowance: Allowance;
  readonly report: ReportProblem;
  wants(name: string, isLink: boolean): boolean;
};

const UTF16: Readonly<Record<string, string>> = {fffe: 'utf-16le', feff: 'utf-16be'};
const FILE_TYPE = {mask: 0o170000, link: 0o120000};
/** Office and OpenDocument files are zip archives that begin with one of these. */
const OFFICE_MEMBER = /^(?:\[Content_Types]\.xml|mimetype|_rels\/\.rels)$/;
const LINK = 'is a link inside an archive, and is not followed';

/** Members' names are only shown and never opened, so none can lead outside. */
const insideArchive = (name: string): string => posix.normalize(`/${name}`).slice(1);
const tooLarge = (name: string): UserError =>
  new UserError(`holds ${name}, which is larger than the limit for unpacked input`);
const cutOrDamaged = (what: string, cause: string, cure = 'what came before is used'): string =>
  `${what} is cut or damaged (${cause}); ${cure}`;

/** The encoding that a byte-order mark names. A capture that PowerShell took for text has the mark too, and NULs. */
export function utf16Of(head: Buffer): string | undefined {
  const encoding = UTF16[head.toString('hex', 0, 2)];
  return encoding && !new TextDecoder(encoding).decode(head).includes('\0') ? encoding : undefined;
}

export async function toUtf8(body: Body, encoding: string, allowance: Allowance): Promise<Body> {
  const decoder = new TextDecoder(encoding);
  const spool = new Spool(allowance);
  for await (const chunk of chunksOf(body)) spool.write(Buffer.from(decoder.decode(chunk, {stream: true})));
  return spool.end();
}

/** What the first bytes of a gzip file unpack to. */
export function peekGzip(head: Buffer): Buffer {
  try {
    return gunzipSync(head, {finishFlush: constants.Z_SYNC_FLUSH});
  } catch {
    return Buffer.alloc(0);
  }
}

/** Keeps what could be read of a stream that is cut or damaged. */
export async function gunzip(file: string, body: Body, allowance: Allowance, report: ReportProblem): Promise<Body> {
  const spool = new Spool(allowance);
  const sink = new Writable({write: (chunk, _encoding, done) => done(spool.tryWrite(chunk))});
  try {
    await pipeline(chunksOf(body), createGunzip({chunkSize: 2 ** 18}), sink);
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith('Z_')) throw error;
    report({file, message: cutOrDamaged('its gzip stream', (error as Error).message)});
  }
  return spool.end();
}

/** The regular files of a tar archive that are wanted. */
export async function untar(file: string, body: Body, {allowance, report, wants}: Unpacking): Promise<Member[]> {
  const {Parser} = await import('tar');
  const members: {name: string; spool: Spool}[] = [];
  let failure: Error | undefined;
  const parser = new Parser({
    onwarn: (_code, message) =>
      report({file, message: cutOrDamaged('the archive', message, 'what could be read is used')}),
    onReadEntry(entry) {
      const name = insideArchive(entry.path);
      if (entry.type.endsWith('Link') && wants(name, true)) report({file: `${file}/${name}`, message: LINK});
      if (!/^(?:Old|Contiguous)?File$/.test(entry.type) || !wants(name, false)) return void entry.resume();
      if (entry.size > allowance.left) failure ??= tooLarge(name);
      const spool = new Spool(allowance);
      members.push({name, spool});
      entry.on('data', chunk => {
        failure ??= spool.tryWrite(chunk);
      });
    },
  });
  let damaged = false;
  parser.on('error', (error: Error) => {
    damaged = true;
    report({file, message: cutOrDamaged('the archive', error.message)});
  });
  for await (const chunk of chunksOf(body)) {
    if (damaged || failure) break;
    parser.write(chunk);
  }
  if (failure) throw failure;
  if (!damaged) parser.end();
  return members.map(({name, spool}) => ({name, body: spool.end()}));
}

/** The regular files of a zip archive that are wanted. One that cannot be unpacked does not stop the others. */
export async function unzip(file: string, body: Body, {allowance, report, wants}: Unpacking): Promise<Member[]> {
  const yauzl = await import('yauzl');
  const members: Member[] = [];
  const reportDamage = (path: string, error: unknown, cure?: string): void => {
    if (error instanceof UserError || (error as NodeJS.ErrnoException).syscall) throw error;
    report({file: path, message: cutOrDamaged('the archive', (error as Error).message, cure)});
  };
  // yauzl's own decoding gives up on the whole archive at a name that leads outside it.
  const options = {decodeStrings: false};
  try {
    const opening =
      'path' in body ? yauzl.openPromise(body.path, options) : yauzl.fromBufferPromise(body.bytes, options);
    const zip = await opening;
    for await (const entry of zip.eachEntry()) {
      const path = yauzl.getFileNameLowLevel(entry.generalPurposeBitFlag, entry.fileNameRaw, entry.extraFields, false);
      const name = insideArchive(path);
      if (OFFICE_MEMBER.test(name)) throw new UserError('is an office document; save the text itself');
      const isLink = ((entry.externalFileAttributes >>> 16) & FILE_TYPE.mask) === FILE_TYPE.link;
      if (path.endsWith('/') || !wants(name, isLink)) continue;
      if (entry.uncompressedSize > allowance.left) throw tooLarge(name);
      if (isLink || !entry.canDecodeFileData()) {
        const message = isLink ? LINK : 'is encrypted, or compressed otherwise than by deflate; unzip it first';
        report({file: `${file}/${name}`, message});
        continue;
      }
      const spool = new Spool(allowance);
      try {
        for await (const chunk of await zip.openReadStreamPromise(entry)) spool.write(chunk);
      } catch (error) {
        reportDamage(`${file}/${name}`, error);
      }
      members.push({name, body: spool.end()});
    }
  } catch (error) {
    reportDamage(file, error, 'copy it again, or mend it with zip -FF');
  }
  return members;
}
