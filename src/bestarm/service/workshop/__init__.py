"""What the admin works out in the browser, far from the traffic: uploads and plans."""
