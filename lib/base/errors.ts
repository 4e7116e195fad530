export const STATUS_OF = {
  INVALID_REQUEST: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  ALREADY_EXISTS: 409,
  FENCED: 409,
  TOO_LARGE: 413,
  INTERNAL: 500,
  OVERLOADED: 503,
} as const;

export type ErrorCode = keyof typeof STATUS_OF;

export interface ErrorDetails {
  readonly cause?: unknown;
  readonly writeToken?: string;
  readonly record?: number;
  readonly timedOut?: boolean;
}

/** The code says what to do: after `OVERLOADED` send again, after `INTERNAL` tell the operator, else mend the request. */
export class RolloutStoreError extends Error {
  override readonly name = 'RolloutStoreError';
  readonly code: ErrorCode;
  /** Set when the records of an add are durable and only making them visible failed. */
  readonly writeToken: string | undefined;
  /** The index, in its add, of the one record that the error is about. */
  readonly record: number | undefined;
  /** Set on the `TOO_LARGE` of a read that ran out of time. A smaller page would not help, and `partial` would. */
  readonly timedOut: boolean | undefined;

  constructor(code: ErrorCode, message: string, options: ErrorDetails = {}) {
    super(message, options);
    this.code = code;
    this.writeToken = options.writeToken;
    this.record = options.record;
    this.timedOut = options.timedOut;
  }
}

export const invalid = (message: string): RolloutStoreError => new RolloutStoreError('INVALID_REQUEST', message);

export const hasCode = (error: unknown, ...codes: string[]): boolean =>
  error instanceof Error && 'code' in error && codes.includes(String(error.code));

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Users' text as it may stand in a message: quoted, escaped and short. */
export const quote = (text: string): string => JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
