import { Duration } from 'aws-cdk-lib';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import type { Job } from '../../lib/store/run/schedule.ts';
import type { Options } from './options.ts';
import { capitalized, type Functions } from './store-function.ts';

const MAX_EVENT_AGE_SECS = 6 * 3600;

export type JobSchedule = ReturnType<typeof createSchedule>;

/** A tick that calls the job's function, and the queue through which that function fans the stores out to itself. */
export function createSchedule(
  parent: Construct,
  job: Job,
  functions: Functions,
  deadLetters: Queue,
  options: Options,
) {
  const scope = new Construct(parent, `${capitalized(job)}Schedule`);
  const [handler, intervalSecs] = [functions[job], options[`${job}IntervalSecs`]];
  // Standard, not FIFO, which cannot delay one message.
  const queue = new Queue(scope, 'Queue', {
    encryption: QueueEncryption.SQS_MANAGED,
    enforceSSL: true,
    // Longer than the function runs. A failed store does not wait this long: the next tick queues it again.
    visibilityTimeout: Duration.minutes(16),
    retentionPeriod: Duration.hours(2),
    // A throttled invocation counts as a try, so AWS advises five.
    deadLetterQueue: { queue: deadLetters, maxReceiveCount: 5 },
  });
  queue.grantSendMessages(handler);
  handler.addEnvironment('ROLLOUT_QUEUE_URL', queue.queueUrl);
  // One store an invocation, so that a slow one delays no other. Past its limit the queue holds messages back, where
  // reserved concurrency would throttle them.
  handler.addEventSource(
    new SqsEventSource(queue, { batchSize: 1, maxConcurrency: options.jobConcurrency, reportBatchItemFailures: true }),
  );

  const period = Duration.minutes(Math.ceil(intervalSecs / 60));
  // By default Lambda holds throttled ticks for six hours, and they would all arrive once it has room again.
  handler.configureAsyncInvoke({ maxEventAge: Duration.seconds(Math.min(period.toSeconds(), MAX_EVENT_AGE_SECS)) });
  new Rule(scope, 'Tick', {
    description: `Rollout Store: finds the stores to ${job}`,
    schedule: Schedule.rate(period),
    targets: [new LambdaFunction(handler)],
  });
  return { job, intervalSecs, queue };
}
