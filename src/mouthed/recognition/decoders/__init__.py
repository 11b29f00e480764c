"""From features to a transcript, in three ways behind one protocol: CTC, few-shot, and a command head."""
