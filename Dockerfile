FROM python:3.13-slim AS build
# "[payments]" adds agent top-ups.
ARG EXTRAS=""
COPY . /source
RUN python -m venv /opt/egbe && /opt/egbe/bin/pip install --no-cache-dir "/source${EXTRAS}"

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home egbe && install -d -o egbe -g egbe -m 700 /var/lib/egbe
COPY --from=build /opt/egbe /opt/egbe
ENV PATH=/opt/egbe/bin:$PATH EGBE_HOME=/var/lib/egbe PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/egbe
EXPOSE 8000
ENTRYPOINT ["egbe"]
CMD ["serve", "--host", "0.0.0.0"]
