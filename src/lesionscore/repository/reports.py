def refresh_reports(c):
    pass
