-- The phone's names. Bob has had another since.
CREATE TABLE wa_contacts (_id INTEGER PRIMARY KEY, jid TEXT, display_name TEXT, wa_name TEXT, status TEXT);
INSERT INTO wa_contacts (jid, display_name, wa_name) VALUES
  ('15550100002@s.whatsapp.net', 'Bob from work', NULL),
  ('15550100077@s.whatsapp.net', 'Dana Old', 'dana');
