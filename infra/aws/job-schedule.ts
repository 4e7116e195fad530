import { Duration } from 'aws-cdk-lib';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import type { Job } from '../../lib/store/run/schedule.ts';

const MAX_EVENT_AGE_SECS = 6 * 3600;

export interface JobScheduleProps {
  readonly job: Job;
  readonly intervalSecs: number;
  readonly concurrency: number;
  readonly handler: lambda.Function;
  readonly deadLetters: Queue;
}

/** A tick that calls the job's function, and the queue through which that function fans the stores out to itself. */
export class JobSchedule extends Construct {
  readonly job: Job;
  readonly intervalSecs: number;
  readonly queue: Queue;

  constructor(scope: Construct, { job, intervalSecs, concurrency, handler, deadLetters }: JobScheduleProps) {
    super(scope, job === 'flush' ? 'FlushSchedule' : 'CleanupSchedule');
    this.job = job;
    this.intervalSecs = intervalSecs;
    // Standard, not FIFO, which cannot delay one message.
    this.queue = new Queue(this, 'Queue', {
      encryption: QueueEncryption.SQS_MANAGED,
      enforceSSL: true,
      // Longer than the function runs. A failed store does not wait this long: the next tick queues it again.
      visibilityTimeout: Duration.minutes(16),
      retentionPeriod: Duration.hours(2),
      // A throttled invocation counts as a try, so AWS advises five.
      deadLetterQueue: { queue: deadLetters, maxReceiveCount: 5 },
    });
    this.queue.grantSendMessages(handler);
    handler.addEnvironment('ROLLOUT_QUEUE_URL', this.queue.queueUrl);
    // One store an invocation, so that a slow one delays no other. Past its limit the queue holds messages back, where
    // reserved concurrency would throttle them.
    handler.addEventSource(
      new SqsEventSource(this.queue, { batchSize: 1, maxConcurrency: concurrency, reportBatchItemFailures: true }),
    );

    const period = Duration.minutes(Math.ceil(intervalSecs / 60));
    // By default Lambda holds throttled ticks for six hours, and they would all arrive once it has room again.
    handler.configureAsyncInvoke({ maxEventAge: Duration.seconds(Math.min(period.toSeconds(), MAX_EVENT_AGE_SECS)) });
    new Rule(this, 'Tick', {
      description: `Rollout Store: finds the stores to ${job}`,
      schedule: Schedule.rate(period),
      targets: [new LambdaFunction(handler)],
    });
  }
}
