import {posix} from 'node:path';
import {type ReportProblem, UserError} from '../base/problem.ts';
import {type Allowance, type Body, chunksOf, Spool} from './body.ts';

export const isGzip = (head: Buffer): boolean => head[0] === 0x1f && head[1] === 0x8b;
export const isTar = (head: Buffer): boolean => head.toString('latin1', 257, 262) === 'ustar';

/** What the first bytes of a gzip file unpack to. */
export async function peekGzip(head: Buffer): Promise<Buffer> {
  const {gunzipSync, constants} = await import('node:zlib');
  try {
    return gunzipSync(head, {finishFlush: constants.Z_SYNC_FLUSH});
  } catch {
    return Buffer.alloc(0);
  }
}

/** Keeps what could be read of a stream that is cut or damaged. */
export async function gunzip(file: string, body: Body, allowance: Allowance, report: ReportProblem): Promise<Body> {
  const [{createGunzip}, {Writable, promises}] = await Promise.all([import('node:zlib'), import('node:stream')]);
  const spool = new Spool(allowance);
  const sink = new Writable({
    write(chunk, _encoding, done) {
      try {
        spool.write(chunk);
        done();
      } catch (error) {
        done(error as Error);
      }
    },
  });
  try {
    await promises.pipeline(chunksOf(body), createGunzip({chunkSize: 2 ** 18}), sink);
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith('Z_')) throw error;
    report({
      file,
      message: `its gzip stream is cut or damaged (${(error as Error).message}); what came before is used`,
    });
  }
  return spool.end();
}

/** The regular files of an archive. Their names are only shown and never opened, so none can lead outside. */
export async function untar(
  file: string,
  body: Body,
  allowance: Allowance,
  report: ReportProblem,
): Promise<{name: string; body: Body}[]> {
  const {Parser} = await import('tar');
  const members: {name: string; spool: Spool}[] = [];
  let failure: Error | undefined;
  const parser = new Parser({
    onwarn: (_code, message) =>
      report({file, message: `the archive is cut or damaged (${message}); what could be read is used`}),
    onReadEntry(entry) {
      const name = posix.normalize(`/${entry.path}`).slice(1);
      if (entry.type.endsWith('Link'))
        report({file: `${file}/${name}`, message: 'is a link inside an archive, and is not followed'});
      if (!/^(?:Old|Contiguous)?File$/.test(entry.type)) return void entry.resume();
      if (entry.size > allowance.left)
        failure ??= new UserError(`holds ${name}, which is larger than the limit for unpacked input`);
      const spool = new Spool(allowance);
      members.push({name, spool});
      entry.on('data', chunk => {
        try {
          if (!failure) spool.write(chunk);
        } catch (error) {
          failure = error as Error;
        }
      });
    },
  });
  let damaged = false;
  parser.on('error', (error: Error) => {
    damaged = true;
    report({file, message: `the archive is cut or damaged (${error.message}); what came before is used`});
  });
  for await (const chunk of chunksOf(body)) {
    if (damaged || failure) break;
    parser.write(chunk);
  }
  if (failure) throw failure;
  if (!damaged) parser.end();
  return members.map(({name, spool}) => ({name, body: spool.end()}));
}
