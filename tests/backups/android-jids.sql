-- The people and the chats of the simulator's account, in either of Android's schemas.
INSERT INTO jid VALUES
  (1, '15550100002', 's.whatsapp.net', 0, '15550100002@s.whatsapp.net'),
  (2, '15550100077', 's.whatsapp.net', 0, '15550100077@s.whatsapp.net'),
  (3, '100000000000077', 'lid', 18, '100000000000077@lid'),
  (4, '15550100077-1500000000', 'g.us', 1, '15550100077-1500000000@g.us'),
  (5, 'status', 'broadcast', 5, 'status@broadcast'),
  (6, '15550100000', 's.whatsapp.net', 17, '15550100000.0:0@s.whatsapp.net');
INSERT INTO chat (_id, jid_row_id, subject, archived) VALUES
  (1, 1, NULL, 0), (2, 4, 'Hiking 2019', 1), (3, 5, NULL, 0);
