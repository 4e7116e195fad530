import { RemovalPolicy, Token } from 'aws-cdk-lib';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { DEFAULT_SETTINGS } from '../../lib/base/settings.ts';

export interface RolloutStoreServiceProps {
  /** 10, 15, 20, 30 or whole minutes. 0 creates no schedule. @default 30 */
  readonly flushIntervalSecs?: number;
  /** Whole minutes. 0 creates no schedule. @default 300 */
  readonly cleanupIntervalSecs?: number;
  /** A flush merges once this many generations are pending. 0 leaves only the ceiling of 128. @default 16 */
  readonly mergeAfterGenerations?: number;
  /** How long a merged table stays for the readers that hold it. @default 1200 */
  readonly gcGraceSecs?: number;
  /** For the functions that handle records: add, read, flush and cleanup. A new account allows 3008. @default 2048 */
  readonly memoryMb?: number;
  /** Requests a second over the whole API. Twice as many, up to 1250, may come in a burst. @default 500 */
  readonly throttlePerSec?: number;
  /** How many scheduled flushes may run at once, and how many cleanups. The rest of the quota is for requests. @default 20 */
  readonly jobConcurrency?: number;
  /** One of the periods that CloudWatch Logs offers. @default 30 */
  readonly logRetentionDays?: number;
  /** Where alarms go. @default - nobody is subscribed to the alarm topic */
  readonly alarmEmail?: string;
  /** Whether the bucket and the logs outlive the stack. If false, removing the stack deletes every record. @default true */
  readonly keepData?: boolean;
  /** Such as `rollouts.example.com`. It needs `hostedZoneId`, `certificateArn` or both. @default - the API's own name */
  readonly domainName?: string;
  /** The public Route 53 zone of `domainName`, in this account. @default - you point the name at `domainTarget` */
  readonly hostedZoneId?: string;
  /** An ACM certificate for `domainName`, in the stack's region. @default - one is issued through the hosted zone */
  readonly certificateArn?: string;
}

type WithoutDefault = 'alarmEmail' | 'domainName' | 'hostedZoneId' | 'certificateArn';
export type Options = Required<Omit<RolloutStoreServiceProps, WithoutDefault>> &
  Pick<RolloutStoreServiceProps, WithoutDefault>;

/** The settings that the local server takes too, and their variables there and in the functions. */
export const VARIABLES = {
  flushIntervalSecs: 'ROLLOUT_FLUSH_INTERVAL_SECS',
  cleanupIntervalSecs: 'ROLLOUT_CLEANUP_INTERVAL_SECS',
  mergeAfterGenerations: 'ROLLOUT_MERGE_AFTER_GENERATIONS',
  gcGraceSecs: 'ROLLOUT_GC_GRACE_SECS',
} as const;

const DAY_SECS = 86_400;
const RETENTIONS = Object.values(RetentionDays).filter((days) => typeof days === 'number' && days < 9999);

const within =
  (least: number, most: number) =>
  (value: unknown): boolean =>
    Number.isInteger(value) && Number(value) >= least && Number(value) <= most;
const isWholeMinutes = (value: unknown): boolean => within(0, DAY_SECS)(value) && Number(value) % 60 === 0;
/** What another construct provides is known only at the deploy. */
const like =
  (pattern: RegExp) =>
  (value: unknown): boolean =>
    typeof value === 'string' && (Token.isUnresolved(value) || pattern.test(value));

type Rule = readonly [isAllowed: (value: unknown) => boolean, allowed: string];

const RULES: Record<keyof Options, Rule> = {
  flushIntervalSecs: [
    (value) => [10, 15, 20, 30].includes(value as number) || isWholeMinutes(value),
    '0 (off), 10, 15, 20, 30, or whole minutes (a multiple of 60) up to a day',
  ],
  cleanupIntervalSecs: [isWholeMinutes, '0 (off), or whole minutes (a multiple of 60) up to a day'],
  mergeAfterGenerations: [within(0, 2 ** 31 - 1), 'a whole number, 0 or more'],
  gcGraceSecs: [within(0, 2 ** 31 - 1), 'a whole number, 0 or more'],
  memoryMb: [within(512, 10_240), 'a whole number from 512 to 10240'],
  throttlePerSec: [within(1, 10_000), 'a whole number from 1 to 10000'],
  jobConcurrency: [within(2, 1000), 'a whole number from 2 to 1000'],
  logRetentionDays: [(value) => RETENTIONS.includes(value as number), `one of ${RETENTIONS.join(', ')}`],
  alarmEmail: [(value) => typeof value === 'string' && /^[^@\s]+@[^@\s]+$/.test(value), 'an email address'],
  keepData: [(value) => typeof value === 'boolean', 'true or false'],
  domainName: [
    like(/^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z][a-z0-9-]+$/),
    'a host name in lower case, such as rollouts.example.com',
  ],
  hostedZoneId: [like(/^Z[A-Z0-9]+$/), "a Route 53 zone's id, such as Z0123456789ABC"],
  certificateArn: [like(/^arn:[\w-]+:acm:[\w-]+:\d{12}:certificate\/[\w-]+$/), "an ACM certificate's ARN"],
};

export const removalPolicyOf = ({ keepData }: Options): RemovalPolicy =>
  keepData ? RemovalPolicy.RETAIN : RemovalPolicy.DESTROY;

export function checkOptions(props: RolloutStoreServiceProps): Options {
  const given = Object.entries(props).filter(([, value]) => value !== undefined && value !== null);
  for (const [name, value] of given) {
    if (!Object.hasOwn(RULES, name))
      throw new Error(`There is no setting ${name}; use ${Object.keys(RULES).join(', ')}`);
    const [isAllowed, allowed] = RULES[name as keyof Options];
    const label = Object.hasOwn(VARIABLES, name) ? `${name} (${VARIABLES[name as keyof typeof VARIABLES]})` : name;
    if (!isAllowed(value)) throw new Error(`${label} is ${JSON.stringify(value)}; on AWS it must be ${allowed}`);
  }
  if (Boolean(props.domainName) !== Boolean(props.hostedZoneId || props.certificateArn))
    throw new Error('A custom domain needs domainName, and with it hostedZoneId, certificateArn or both');
  return {
    ...DEFAULT_SETTINGS,
    memoryMb: 2048,
    throttlePerSec: 500,
    jobConcurrency: 20,
    logRetentionDays: 30,
    keepData: true,
    ...Object.fromEntries(given),
  };
}
