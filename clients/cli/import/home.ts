import { hash } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname, relative, sep } from 'node:path';
import { startOf } from './path.ts';

// How a store knows a file again without learning where it lies: by its name, and by marks of the folder that holds it.

export interface Home {
  /** The folder's real path, which is never stored. */
  readonly path: string;
  /**
   * Two folders are one if they share a mark. The first is of the folder on its disk, and holds when it is renamed, or
   * read from another machine. The second is of its path on this machine, and holds when it is deleted and made again.
   */
  readonly marks: readonly string[];
}

export interface KnownFile {
  readonly home: Home;
  /** From its home on, with forward slashes. */
  readonly name: string;
}

const markOf = (...facts: unknown[]): string => hash('sha256', facts.join('\0')).slice(0, 16);

/** The files of a trainer's numbered starts are at home in the folder above those. `homes` remembers the folders. */
export async function knownFile(realPath: string, homes: Map<string, Home>): Promise<KnownFile> {
  const path = startOf(realPath) >= 0 ? dirname(dirname(realPath)) : dirname(realPath);
  let home = homes.get(path);
  if (!home) {
    const { ino, birthtimeNs } = await stat(path, { bigint: true });
    // An inode's number is used again. Where the file system keeps no time of birth, the path must tell those apart.
    home = { path, marks: [markOf(ino, birthtimeNs || path), markOf(hostname(), path)] };
    homes.set(path, home);
  }
  return { home, name: relative(path, realPath).replaceAll(sep, '/') };
}
