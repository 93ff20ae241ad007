"""How data moves: messages, sockets, the client, scanner formats and the folder watcher."""
