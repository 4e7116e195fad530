// The spool of one store of one service is a folder, which both clients read and write. A name starts with the time in
// microseconds, so names sort in the order of sending. Each file is written whole and then moved into place.
//
//   about.json           the service's URL and the store's name
//   NAME.jsonl.gz        an entry that waits: its head on the first line, and then its records, a tokenizer or a config
//   NAME.refused.gz      an entry that is never sent again, and NAME.why, the error
//   MEMBER.plan          the request that a rewind came to, so that every sender sends the same
//   MEMBER.attempt       the attempt of the entries of that member, once it is known

import { hash, randomUUID } from 'node:crypto';
import {
  existsSync,
  linkSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statfsSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { readdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { gunzip, gzipSync } from 'node:zlib';
import { type ErrorCode, hasCode, invalid, messageOf, RolloutStoreError } from '../../../lib/base/errors.ts';
import { LIMITS, MIB } from '../../../lib/base/limits.ts';
import type { Entry, Head } from './entry.ts';

const FORMAT = 1;
export const WAITING = '.jsonl.gz';
export const REFUSED = '.refused.gz';
const PART = '.part';
const ABANDONED_MS = 60_000;
/** Left free, or a twentieth of a smaller disk: the trainer's checkpoints may go to the same one. */
const RESERVE_BYTES = 1024 * MIB;

function spoolRoot(): string {
  const { ROLLOUT_SPOOL_DIR, XDG_STATE_HOME } = process.env;
  return resolve(
    ROLLOUT_SPOOL_DIR || join(XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'rollout-store', 'spool'),
  );
}

export class Spool {
  readonly url: string;
  readonly store: string;
  readonly path: string;
  /** How a person gets it sent. The command needs a service, and the library's URL is that of its storage. */
  readonly cure: string;

  constructor(url: string, store: string) {
    this.url = url;
    this.store = store;
    this.path = join(spoolRoot(), hash('sha256', `${url}\n${store}`).slice(0, 16));
    this.cure = /^https?:/.test(url) ? 'run "rollout-store sync"' : 'open the store again, and close a writer of it';
  }

  /** Of every service and store. */
  static async all(): Promise<Spool[]> {
    const root = spoolRoot();
    const spools: Spool[] = [];
    for (const folder of existsSync(root) ? await readdir(root) : []) {
      const about = await readFile(join(root, folder, 'about.json'), 'utf8').catch(
        ifCode('ENOENT', 'ENOTDIR', 'EACCES'),
      );
      if (about === undefined) continue;
      const { url, store } = parsed<{ url: string; store: string }>(about, join(root, folder, 'about.json'));
      spools.push(new Spool(url, store));
    }
    return spools.sort((a, b) => (a.store < b.store ? -1 : 1));
  }

  /** Oldest first. A spool that this user cannot have written is empty. */
  async names(ending = WAITING): Promise<string[]> {
    const list = async (): Promise<string[]> =>
      (await readdir(this.path)).filter((file) => file.endsWith(ending)).sort();
    try {
      this.#requireOwn();
      // A listing may miss a file that arrives meanwhile and have a later one. The next has both.
      const last = (await list()).at(-1) ?? '';
      return (await list()).filter((file) => file <= last).map((file) => file.slice(0, -ending.length));
    } catch {
      return [];
    }
  }

  isWaiting(name: string): boolean {
    return existsSync(join(this.path, name + WAITING));
  }

  /** Undefined if another process has dealt with it. */
  async read(name: string, ending = WAITING): Promise<Entry | undefined> {
    const packed = await readFile(join(this.path, name + ending)).catch(ifCode('ENOENT'));
    if (!packed) return undefined;
    try {
      const content = await promisify(gunzip)(packed, { maxOutputLength: LIMITS.decodedBytes });
      const end = content.indexOf('\n');
      const { format, ...head } = JSON.parse(content.toString('utf8', 0, end));
      if (format === FORMAT) return { head, body: content.subarray(end + 1) };
    } catch (error) {
      throw invalid(`The file is torn or damaged (${messageOf(error)}); zcat shows what is left of it`);
    }
    throw new RolloutStoreError('INTERNAL', `${this.path} has a file of a later format; upgrade rollout-store`);
  }

  /** Synchronous, since no promise settles in a process that is exiting. Given a reason, the entry is never sent. */
  write(name: string, head: Head, lines: readonly Uint8Array[], why?: RolloutStoreError): void {
    const first = Buffer.from(`${JSON.stringify({ format: FORMAT, ...head })}\n`);
    const packed = gzipSync(Buffer.concat([first, ...lines]), { level: 1 });
    this.#make();
    const { bavail, blocks, bsize } = statfsSync(this.path);
    if (bavail * bsize - packed.length < Math.min(RESERVE_BYTES, (blocks * bsize) / 20))
      throw new Error('The disk is nearly full');
    this.#put(name + (why ? REFUSED : WAITING), packed, renameSync);
    if (why) this.#explain(name, why);
  }

  remove(name: string): Promise<void> {
    return rm(join(this.path, name + WAITING), { force: true });
  }

  /** Keeps the entry, never to be sent again. False if another process has dealt with it. */
  async setAside(name: string, why: RolloutStoreError, ending = WAITING): Promise<boolean> {
    const moving = rename(join(this.path, name + ending), join(this.path, name + REFUSED));
    if (!(await moving.then(() => true, ifCode('ENOENT')))) return false;
    this.#explain(name, why);
    return true;
  }

  /** A process that died while it wrote an entry left a part of it. */
  async setAsideParts(): Promise<void> {
    for (const name of await this.names(PART)) {
      const written = await stat(join(this.path, name + PART)).catch(ifCode('ENOENT'));
      if (written && name.includes(WAITING) && Date.now() - written.mtimeMs > ABANDONED_MS)
        await this.setAside(name, invalid('Its process died while writing it; zcat shows what is there'), PART);
    }
  }

  async why(name: string): Promise<RolloutStoreError> {
    const why = await this.note<{ code: ErrorCode; message: string }>(`${name}.why`);
    return new RolloutStoreError(why?.code ?? 'INVALID_REQUEST', why?.message ?? 'It was refused');
  }

  async note<T>(file: string): Promise<T | undefined> {
    const text = await readFile(join(this.path, file), 'utf8').catch(ifCode('ENOENT', 'ENOTDIR'));
    return text === undefined ? undefined : parsed<T>(text, join(this.path, file));
  }

  /** Writes a note unless it is there, and answers the one that stands. */
  pin<T>(file: string, value: T): T {
    const path = join(this.path, file);
    if (!existsSync(path)) {
      this.#make();
      try {
        this.#put(file, JSON.stringify(value), linkSync);
      } catch (error) {
        if (!hasCode(error, 'EEXIST')) throw error;
      }
    }
    return parsed(readFileSync(path, 'utf8'), path);
  }

  /** Null for a member whose rewind was waived. */
  attemptOf(member: string): Promise<{ attempt: number | null } | undefined> {
    return this.note(`${member}.attempt`);
  }

  /** Answers the attempt that stands. */
  noteAttempt(member: string, attempt: number | undefined): number | undefined {
    return attempt === undefined ? undefined : this.#pinIfRoom(`${member}.attempt`, { attempt }).attempt;
  }

  #explain(name: string, { code, message }: RolloutStoreError): void {
    this.#pinIfRoom(`${name}.why`, { code, message });
  }

  /** Sending is what frees a full disk, so it must go on without the note. */
  #pinIfRoom<T>(file: string, value: T): T {
    try {
      return this.pin(file, value);
    } catch {
      return value;
    }
  }

  #make(): void {
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    this.#requireOwn();
    if (!existsSync(join(this.path, 'about.json')))
      this.#put('about.json', JSON.stringify({ url: this.url, store: this.store }), renameSync);
  }

  #requireOwn(): void {
    const { uid } = statSync(this.path);
    if (uid !== (process.geteuid?.() ?? uid)) throw new Error('It belongs to another user');
  }

  /** Synchronous, so that `process.exit()` cannot come in the middle of it. */
  #put(file: string, content: string | Buffer, move: typeof renameSync): void {
    const part = join(this.path, `${file}.${randomUUID().slice(0, 8)}${PART}`);
    try {
      writeFileSync(part, content, { flag: 'wx', mode: 0o600, flush: true });
      move(part, join(this.path, file));
    } finally {
      rmSync(part, { force: true });
    }
  }
}

/** For `catch`: these errors mean that there is no answer. */
export const ifCode =
  (...codes: string[]) =>
  (error: unknown): undefined => {
    if (!hasCode(error, ...codes)) throw error;
    return undefined;
  };

function parsed<T>(text: string, path: string): T {
  try {
    return JSON.parse(text);
  } catch {
    throw invalid(`${path} is damaged`);
  }
}
