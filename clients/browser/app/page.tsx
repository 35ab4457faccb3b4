// A chat page on the real `useChat`. It keeps nothing: after a reload, the conversation comes from the server.

import { useChat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  type UIMessage,
  validateUIMessages,
} from "ai";
import { type ReactNode, useState } from "react";
import { createRoot } from "react-dom/client";

type Message = UIMessage<{ cost?: { usd: number } }>;

const transport = new DefaultChatTransport<Message>({
  api: "/api/chat",
  prepareReconnectToStreamRequest: ({ api, id }) => ({ api: `${api}/${id}/stream?replay=true` }),
});

function Chat({ id, stored }: { id: string; stored: Message[] }): ReactNode {
  const [text, setText] = useState("");
  const [files, setFiles] = useState<FileList>();
  const [streams, setStreams] = useState(0);
  const chat = useChat<Message>({
    id,
    messages: stored,
    transport,
    resume: true,
    onFinish: () => setStreams((count) => count + 1),
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(state) || lastAssistantMessageIsCompleteWithToolCalls(state),
    onToolCall: ({ toolCall }): void => {
      console.info(`ran ${toolCall.toolName}`);
      void chat.addToolOutput({ tool: toolCall.toolName, toolCallId: toolCall.toolCallId, output: { city: "Oslo" } });
    },
  });

  const button = (label: string, onClick: () => unknown): ReactNode => (
    <button type="button" onClick={onClick}>
      {label}
    </button>
  );

  const show = (part: Message["parts"][number]): ReactNode => {
    if (part.type === "text") {
      const cited = part.citations?.map(({ startIndex, endIndex }) => part.text.slice(startIndex, endIndex));
      return <p data-cited={cited}>{part.text}</p>;
    }
    if (part.type === "reasoning") return <em>{part.text}</em>;
    if (part.type === "source-url") return <a href={part.url}>{part.title}</a>;
    if (part.type === "file") return <samp>{part.url}</samp>;
    if (!isToolUIPart(part)) return null;
    const decide = (approved: boolean) => () => chat.addToolApprovalResponse({ id: part.approval?.id ?? "", approved });
    return (
      <>
        <code>{`${getToolName(part)} ${part.state}`}</code>
        {part.state === "approval-requested" && button("Approve", decide(true))}
        {part.state === "approval-requested" && button("Deny", decide(false))}
      </>
    );
  };

  return (
    <main data-status={chat.status} data-finished-streams={streams}>
      {chat.messages.map((message) => (
        <article key={message.id} className={message.role} data-cost={message.metadata?.cost?.usd}>
          {message.parts.map((part, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: parts have no ids
            <div key={index}>{show(part)}</div>
          ))}
          {message.role === "user" && button("Edit", () => chat.sendMessage({ text, messageId: message.id }))}
        </article>
      ))}
      {chat.error && <div role="alert">{chat.error.message}</div>}
      <input aria-label="Message" value={text} onChange={(event) => setText(event.target.value)} />
      <input aria-label="Files" type="file" onChange={(event) => setFiles(event.target.files ?? undefined)} />
      {button("Send", () => chat.sendMessage({ text, files }))}
      {button("Regenerate", () => chat.regenerate())}
      {button("Stop", () => fetch(`/api/chat/${id}/stop`, { method: "POST" }))}
    </main>
  );
}

const id = location.pathname.slice(1);
const { messages } = await (await fetch(`/api/chat/${id}`)).json();
const stored = messages.length > 0 ? await validateUIMessages<Message>({ messages }) : [];
createRoot(document.body.appendChild(document.createElement("div"))).render(<Chat id={id} stored={stored} />);
