-- A pipeline's table definition, read as it stands.
CREATE OR REFRESH STREAMING TABLE silver_orders (
  CONSTRAINT reachable EXPECT (email LIKE '%@%'),
  CONSTRAINT real_currency EXPECT (currency <> 'XTS') ON VIOLATION DROP ROW
) AS SELECT * FROM STREAM(bronze_orders);
