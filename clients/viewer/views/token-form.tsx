import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../../lib/base/errors.ts';
import { Failure } from '../parts/states.tsx';
import { requestWith, saveToken, tokenRefusal } from '../request.ts';

export function TokenForm({ onSaved }: { onSaved: () => void }): VNode {
  const [failure, setFailure] = useState(tokenRefusal);
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current?.focus(), []);
  const submit = (event: Event): void => {
    event.preventDefault();
    const token = input.current?.value.trim() ?? '';
    // Any token that may read may list the stores.
    requestWith(token, '/rollouts').then(
      () => {
        saveToken(token);
        onSaved();
      },
      (error) => {
        setFailure(messageOf(error));
        input.current?.select();
      },
    );
  };
  return (
    <form class="card token" onSubmit={submit}>
      <h1>This service needs a token</h1>
      <p class="muted">The read token is enough. It stays in this tab, and is sent only to this service.</p>
      {failure && <Failure>{failure}</Failure>}
      <input
        ref={input}
        type="password"
        aria-label="Token"
        placeholder="Token"
        required
        pattern="\s*[!-~]+\s*"
        title="One token, in printable ASCII"
      />
      <button type="submit" class="primary">
        Open
      </button>
    </form>
  );
}
